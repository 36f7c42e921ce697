import type { HarnessName } from '#bus/ports/launcher.ts';
import { DEFINITIONS, type Definition } from '#bus/team/definitions.ts';
import { DRIVERS } from '#harness/drivers/all.ts';
import { findProgram } from '#harness/sandbox/system.ts';
import { promptUser } from '../../terminal/input.ts';
import { printNotice } from '../../terminal/output.ts';

const PREFERRED_HARNESSES = ['claude-code', 'codex', 'pi'] as const;

/** The harness that is named, or else the first that is installed. */
export function selectHarness(named: HarnessName | undefined): { harness: HarnessName; notes: string[] } {
  const isInstalled = (name: HarnessName) => findProgram(DRIVERS[name].program?.name ?? '', process.env.PATH);
  const harness = named ?? PREFERRED_HARNESSES.find(isInstalled) ?? PREFERRED_HARNESSES[0];
  const install = `npm install -g ${DRIVERS[harness].program?.package}`;
  const state = isInstalled(harness) ? '' : `, which isn't installed yet: \`${install}\``;
  return { harness, notes: [`The agents run in ${harness}${state}. \`usher login\` stores a key for it.`] };
}

const UNSANDBOXED_WARNING =
  "Without it, usher still decides every call and turns the harness's own shell and file tools off, but the harness itself runs with all of your own power.";

/** Gives `sandbox: none` to the roles without a shell if the user wants that, and asks where no sandbox can be had. */
export async function selectSandboxMode(
  source: string,
  isDeclined: boolean,
): Promise<{ source: string; notes: string[] }> {
  const isLinux = process.platform === 'linux';
  if (!isDeclined && isLinux && findProgram('bwrap', process.env.PATH)) return { source, notes: [] };
  const freed: string[] = [];
  const kept: string[] = [];
  const opened = source.replace(/^ {2}([\w-]+): \{definition: ([\w-]+).*(?=\}$)/gm, (line, role, definition) => {
    const hasShell = (DEFINITIONS as Record<string, Definition>)[definition]?.can.includes('shell');
    (hasShell ? kept : freed).push(role);
    return hasShell ? line : `${line}, sandbox: none`;
  });
  const shells = kept.length > 0 ? [`These have a shell, so they run only in a sandbox: ${kept.join(', ')}.`] : [];
  const unconfined = { source: opened, notes: [`These run with no sandbox: ${freed.join(', ')}.`, ...shells] };
  if (isDeclined) return unconfined;

  const lack = isLinux
    ? "Agents run in a sandbox made by bubblewrap, which isn't installed (`sudo apt-get install bubblewrap`)."
    : 'Agents run in a sandbox that only Linux has, so a Linux machine or VM is the safest place for them.';
  printNotice(`${lack}\n${UNSANDBOXED_WARNING}`);
  const answer = await promptUser(`Run the roles that have no shell (${freed.join(', ')}) without a sandbox? [y/N] `);
  if (/^y(es)?$/i.test(answer ?? '')) return unconfined;
  const choice = `No agent can start here yet. To do without the sandbox, add \`sandbox: none\` to: ${freed.join(', ')}.`;
  return { source, notes: [choice, ...shells] };
}
