import { existsSync, readFileSync } from 'node:fs';
import { findBubblewrap, type SandboxPurpose } from '#harness/sandbox/bubblewrap.ts';
import type { AdapterContext } from '../../daemon/adapter-context.ts';
import { createSandboxAdapter } from '../../daemon/adapters/launcher.ts';
import { withScratchHome } from '../../session/scratch.ts';
import { createOkFinding, createProblemFinding, type Finding, toProblemFinding } from './finding.ts';
import { isAtLeast, readProgramVersion } from './machine.ts';

const MIN_BUBBLEWRAP_VERSION = '0.8';
const START_TIMEOUT_MS = 30_000;

function readSetting(name: string): string | undefined {
  const path = `/proc/sys/${name.replace('.', '/')}`;
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

/** Why bubblewrap may not make a user namespace here, and how to let it. */
export function getNamespaceFix(bwrap: string, setting = readSetting): string {
  if (setting('kernel.apparmor_restrict_unprivileged_userns') === '1') {
    const profile = `abi <abi/4.0>, profile bwrap ${bwrap} flags=(unconfined) { userns, }`;
    return [
      'Ubuntu gives user namespaces only to programs with an AppArmor profile. Give bubblewrap one:',
      `  echo '${profile}' | sudo tee /etc/apparmor.d/bwrap`,
      '  sudo apparmor_parser -r /etc/apparmor.d/bwrap',
    ].join('\n');
  }
  const switches = { 'kernel.unprivileged_userns_clone': 1, 'user.max_user_namespaces': 15_000 };
  for (const [name, value] of Object.entries(switches)) {
    if (setting(name) !== '0') continue;
    return `User namespaces are off. Run \`sudo sysctl ${name}=${value}\`, and keep that in /etc/sysctl.d.`;
  }
  return 'Allow user namespaces. A container forbids them by default: docs/sandbox.md has the settings that it needs.';
}

/** Starts Node in a real sandbox, as a run would. */
export async function checkSandbox(purpose: SandboxPurpose = 'role'): Promise<Finding> {
  let bwrap: string;
  try {
    bwrap = findBubblewrap(process.env.PATH, purpose);
  } catch (error) {
    return toProblemFinding('sandbox', error);
  }
  const version = (await readProgramVersion(bwrap)) ?? '0';
  if (!isAtLeast(version, MIN_BUBBLEWRAP_VERSION)) {
    return createProblemFinding(
      'sandbox',
      `bubblewrap ${version} is too old.`,
      `Install ${MIN_BUBBLEWRAP_VERSION} or later.`,
    );
  }
  return withScratchHome(async (home, signal) => {
    try {
      const job = { command: ['node', '-e', '0'], cwd: '/tmp', timeoutMs: START_TIMEOUT_MS, signal };
      const { code, stderr } = await createSandboxAdapter({ home } as AdapterContext).run(job);
      if (code === 0) return createOkFinding('sandbox', `bubblewrap ${version} starts one`);
      const fix = "Install Node from your system's packages or from nodejs.org, and run usher with that.";
      return createProblemFinding('sandbox', `${process.execPath} does not run in a sandbox. ${stderr}`, fix);
    } catch (error) {
      return createProblemFinding('sandbox', toProblemFinding('sandbox', error).detail, getNamespaceFix(bwrap));
    }
  });
}
