import { createHarnessStatus, type HarnessStatus } from '#bus/features/runs/launch/readiness.ts';
import { buildDeclaredSpec } from '#bus/features/runs/launch/spec.ts';
import type { RoleSpec } from '#bus/ports/launcher.ts';
import type { Client } from '#bus/protocol/client.ts';
import type { Team } from '#bus/team/team.ts';
import { DRIVERS } from '#harness/drivers/all.ts';
import { findUpstream, LoginStore, VENDORS } from '#harness/launch/credentials.ts';
import { findInstallation } from '#harness/launch/installation.ts';
import { HostLauncher } from '#harness/launch/launcher.ts';
import type { LaunchHost } from '#harness/sandbox/process-environment.ts';
import type { Home } from '../../session/home.ts';
import { createNoteFinding, createOkFinding, createProblemFinding, type Finding } from './finding.ts';

/** What `usher up` would find from this shell. */
async function inspectHarnesses(home: Home, team: Team): Promise<HarnessStatus[]> {
  const launcher = new HostLauncher({ state: home.path } as LaunchHost);
  const found: HarnessStatus[] = [];
  for (const role of team.roles.values()) {
    if (!role.harness) continue;
    const readiness = await launcher.inspect(buildDeclaredSpec(team, role, process.env));
    found.push(createHarnessStatus(role, role.harness, readiness));
  }
  return found;
}

/** A running team has the environment of its `usher up`, so it is asked, and this shell only if it isn't up. */
export async function* checkRoles(home: Home, team: Team, human: Client | undefined, only: string | undefined) {
  const all = human ? (await human.call('harness.list')).harnesses : await inspectHarnesses(home, team);
  if (all.length === 0) yield createNoteFinding('harness', 'No role has a `harness`, so usher launches none.');
  const alike = new Map<string, { finding: Finding; roles: string[] }>();
  for (const { role, harness, provider, credential, problem_details } of all.filter(
    ({ role }) => role === (only ?? role),
  )) {
    // The sandbox has a check of its own.
    const findings = problem_details
      .filter(({ category }) => category !== 'sandbox')
      .map(({ category, detail, fix }) => createProblemFinding(category, detail, fix));
    const isFine = (check: string) => findings.every((finding) => finding.check !== check);
    if (isFine('harness')) findings.unshift(createOkFinding('harness', harness));
    if (provider && isFine('credential')) {
      findings.push(
        createOkFinding(
          'credential',
          credential ? `${provider}, from ${credential}` : 'none, for a server of your own',
        ),
      );
    }
    for (const finding of findings) {
      const key = JSON.stringify(finding);
      alike.set(key, { finding, roles: [...(alike.get(key)?.roles ?? []), role] });
    }
  }
  for (const { finding, roles } of alike.values())
    yield { ...finding, detail: `${roles.join(', ')}: ${finding.detail}` };
}

/** With no team to say which are needed: the harnesses and credentials that there are. */
export async function* checkHarnesses(home: Home): AsyncIterable<Finding> {
  const programs = Object.values(DRIVERS).flatMap(({ program }) => program ?? []);
  const found = await Promise.allSettled(programs.map((program) => findInstallation(program, process.env.PATH)));
  const names = programs.filter((_, i) => found[i]?.status === 'fulfilled').map(({ name }) => name);
  const installs = programs.map((program) => `\`npm install -g ${program.package}\``).join(', or\n');
  yield names.length > 0
    ? createOkFinding('harness', names.join(', '))
    : createNoteFinding('harness', 'None is installed.', `Run ${installs}.`);

  const settings = { settings: {}, env: process.env, harness: 'claude-code' } as const;
  const logins = new LoginStore(home.path);
  const upstreams = await Promise.allSettled(
    VENDORS.map((vendor) => findUpstream(settings as RoleSpec, vendor, logins)),
  );
  const keys = upstreams.flatMap((each) =>
    each.status === 'fulfilled' && each.value.credential
      ? `${each.value.provider}, from ${each.value.credential.source}`
      : [],
  );
  yield keys.length > 0
    ? createOkFinding('credential', keys.join('; '))
    : createNoteFinding('credential', 'There is none.', 'Run `usher login`.');
}
