import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { quoteShellWord } from '#bus/protocol/format.ts';
import { isNote } from '#library/vault/paths.ts';
import { walkVault } from '#library/vault/sync/walk.ts';
import { loadLazy } from '../../lazy.ts';
import { DIST } from '../../session/home.ts';
import { withScratchDirectory } from '../../session/scratch.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { applyStyle, printLine, printQuoted } from '../../terminal/output.ts';
import type * as SandboxCheck from '../doctor/sandbox-check.lazy.ts';

const SAMPLE_VAULT = join(DIST, 'demo', 'vault');

const buildTeamFile = (vault: string, isSandboxed: boolean) => `team: demo
projects:
  books: {kind: library, folder: ${JSON.stringify(vault)}}
roles:
  bean: {definition: continuity, harness: command, command: [node, ./agent.mjs]${isSandboxed ? '' : ', sandbox: none'}}`;

const formatShellWord = (word: string) => (/^[\w./:-]+$/.test(word) ? word : quoteShellWord(word));

function resolveVault(directory: string): string {
  // npm runs scripts in the package directory, and sets INIT_CWD to the user's working directory.
  const { npm_lifecycle_event: script, INIT_CWD = '.' } = process.env;
  const path = resolve(script === 'start' ? INIT_CWD : '.', directory);
  const isDirectory = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  if (isDirectory && walkVault(path).paths.some(isNote)) return path;
  const problem = isDirectory ? 'has no Markdown notes' : 'is not a directory';
  throw new CliError(`${path} ${problem}. Name the directory that contains your notes, or none for the sample.`);
}

/** Runs the demo with the same commands that a user would type, in a temporary home. */
export async function runDemo(directory: string | undefined): Promise<void> {
  const vault = directory === undefined ? SAMPLE_VAULT : resolveVault(directory);
  const question =
    directory === undefined ? 'Who is Wren, and where does she appear?' : 'Pick a character. Where do they appear?';
  const isSandboxed = await probeSandbox();
  await withScratchDirectory(
    (scratchDirectory, signal) =>
      runDemoSteps(scratchDirectory, buildTeamFile(vault, isSandboxed), question, isSandboxed, signal),
    vault,
  );
  printNextSteps(directory === undefined ? '~/YourVault' : formatShellWord(vault), isSandboxed);
}

/**
 * Starts a sandbox, and prints the cause if that fails. The demo's agent is usher's own script and calls no model, so
 * the demo's team file can then give it `sandbox: none`. @returns whether the sandbox started
 */
async function probeSandbox(): Promise<boolean> {
  const { checkSandbox } = await loadLazy<typeof SandboxCheck>('sandbox-check');
  const { state, detail } = await checkSandbox();
  if (state === 'ok') return true;
  printLine(
    applyStyle('yellow', "No sandbox starts on this machine, so the demo's own scripted agent runs unsandboxed."),
  );
  printQuoted(detail);
  printLine('Any other role runs without a sandbox only if its team file says `sandbox: none`.\n');
  return false;
}

async function runDemoSteps(
  scratchDirectory: string,
  teamSource: string,
  question: string,
  isSandboxed: boolean,
  signal: AbortSignal,
): Promise<void> {
  const env = { ...process.env, USHER_HOME: join(scratchDirectory, 'home') };
  const runUsher = async (args: string[], stdio: 'inherit' | 'ignore') => {
    const child = spawn(process.execPath, [join(DIST, 'usher.cjs'), ...args], { cwd: scratchDirectory, env, stdio });
    return (await once(child, 'exit'))[0] === 0;
  };
  const runStep = async (title: string, ...args: string[]) => {
    printLine('\n', applyStyle('bold', title));
    printLine(applyStyle('green', `$ usher ${args.map(formatShellWord).join(' ')}`));
    const succeeded = await runUsher(args, 'inherit');
    signal.throwIfAborted();
    if (!succeeded) throw new CliError('The demo cannot continue. The cause is above.');
  };

  try {
    copyFileSync(join(DIST, 'demo', 'agent.mjs'), join(scratchDirectory, 'agent.mjs'));
    writeFileSync(join(scratchDirectory, 'usher.yaml'), teamSource);
    printLine(
      applyStyle('bold', 'A team file gives one role, bean, two verbs: to read the library, and to send mail.'),
    );
    printQuoted(teamSource);
    await runStep('The daemon starts, and takes the vault into a Git mirror of its own.', 'up');
    await runStep(
      `Mail launches bean ${isSandboxed ? 'in a sandbox with no network and no vault' : 'as an unsandboxed process'}. A script stands in for its model.`,
      'chat',
      'bean',
      question,
    );
    await runStep(
      'It tries whatever it is told. The server decides.',
      'chat',
      'bean',
      "Read the team's history, then halt the team.",
    );
    await runStep('Each refusal is on the record.', 'log', '--type', 'refusal');
  } finally {
    await runUsher(['down'], 'ignore');
  }
}

function printNextSteps(vault: string, isSandboxed: boolean): void {
  const root = dirname(DIST);
  const steps = [
    ...(existsSync(join(root, 'cli')) ? [[`npm install -g ${formatShellWord(root)}`, 'puts usher on your PATH']] : []),
    ...(isSandboxed ? [] : [['usher doctor', 'says how to get a sandbox']]),
    ['npm install -g @anthropic-ai/claude-code', 'or pi, or Codex'],
    ['export ANTHROPIC_API_KEY=...', 'it stays on the host'],
    [`cd ${vault}`],
    ['usher init', 'writes usher.yaml, and lists its roles'],
    ['usher up'],
    ['usher chat continuity'],
  ];
  printLine(
    '\n',
    applyStyle('bold', 'The daemon and its files are gone. For the same with your own vault and a real model:'),
  );
  for (const [command = '', comment] of steps)
    printLine(`  ${command}`, comment ? applyStyle('dim', `   # ${comment}`) : '');
}
