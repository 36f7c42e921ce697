import { describeSharedVault, listProjectPairs, SHARED_VAULT_FIX } from '#bus/features/library/shared-vaults.ts';
import type { Team } from '#bus/team/team.ts';
import { isVaultInRepository } from '#library/vault/privacy/shared-vault.ts';
import { createProblemFinding, type Finding, toProblemFinding } from './finding.ts';

/** Repeats the daemon's check, so that `doctor` can run it while the team is down. */
export async function* checkSharedVaults(team: Team): AsyncIterable<Finding> {
  for (const pair of listProjectPairs(team)) {
    try {
      const isShared = await isVaultInRepository(pair.library, pair.remote, process.env);
      if (isShared) yield createProblemFinding('library', describeSharedVault(pair), SHARED_VAULT_FIX);
    } catch (error) {
      yield toProblemFinding('library', error);
    }
  }
}
