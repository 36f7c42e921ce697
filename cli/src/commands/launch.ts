import { Argument, type Command } from 'commander';
import type { Result } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import { withHumanClient } from '../session/session.ts';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import { applyStyle, printLine, printNotice, printResult, writeParts } from '../terminal/output.ts';
import type { CommandFamily } from './command-family.ts';

function printAbilities(role: Result<'role.describe'>): void {
  const heading = (text: string) => printLine('\n', applyStyle('bold', text));
  const item = (text: string | false | undefined) => text && printLine(`  - ${text}`);
  const listed = (words: readonly string[]) => words.join(', ') || 'nobody';
  const has = (name: string) => role.verbs.some(({ verb, has }) => verb === name && has);
  const universes = role.libraries.flatMap(({ project, universes }) =>
    universes.map((name) => `${name} in ${project}`),
  );
  const limits: Record<string, string | undefined> = {
    send: `${role.sends_to ? `only to ${listed(role.sends_to)}, ` : ''}${role.sends_per_minute} a minute at most`,
    read_library: universes.join(', '),
    web: role.web_hosts && `only ${role.web_hosts.join(', ') || 'no host'}`,
    fetch: role.clones.join(', '),
    launch: listed(role.launches),
  };

  const verbs = role.verbs.filter(({ verb }) => !role.idle_verbs.includes(verb));

  printLine(applyStyle('bold', role.address), role.definition ? ` (${role.definition})` : '', ' may:');
  item(role.harness && 'answer its mail, which usher hands to it');
  for (const { verb, means, asks } of verbs.filter(({ has }) => has)) {
    const decider = asks === 'human' ? 'you approve' : `the ${asks} arbiter approves`;
    item(`${means}${asks ? `, each time ${decider}` : ''}${limits[verb] ? `: ${limits[verb]}` : ''}`);
  }
  for (const arbiter of role.arbiter_of) item(`decide others' requests as the ${arbiter} arbiter`);
  if (!role.harness && !verbs.some(({ has }) => has)) item('do nothing');

  heading('It may not:');
  for (const { means, has } of verbs) item(!has && means);
  item('decide its own requests, act as you, or change the team');

  heading(role.sandboxed ? 'Its sandbox:' : 'It has no sandbox:');
  if (role.sandboxed) {
    item(`has the system's programs and its own workspace${role.mounts.length > 0 ? '' : ', and none of your files'}`);
    item(role.mounts.length > 0 && `can read ${role.mounts.join(', ')}`);
    item(role.network.length > 0 ? `reaches only ${role.network.join(', ')}` : 'has no network');
  } else {
    const who = has('shell') ? 'it has a shell, so it' : 'its program';
    item(`${who} can do all that you can on this machine. The lists above bind only its calls to usher`);
  }
  printLine('\n', applyStyle('bold', 'Its tools: '), role.tools.join(', ') || 'none');
}

function printBundle({ files }: Result<'role.bundle'>): void {
  for (const [name, text] of Object.entries(files)) printLine(applyStyle('bold', `==> ${name} <==\n`), text);
}

function addRole(rolesByKey: Map<string, string[]>, key: string, role: string): void {
  const roles = rolesByKey.get(key) ?? [];
  roles.push(role);
  rolesByKey.set(key, roles);
}

export const launchCommands: CommandFamily = {
  register(program) {
    program
      .command('can')
      .description('say what a role may and may not do')
      .meta({ group: 'Stay in control', order: 20, examples: ['usher can bean'] })
      .argument('<role>')
      .action(async (role: string, _, command: Command) => {
        printResult(
          command,
          await withHumanClient(command, (client) => client.call('role.describe', { role })),
          printAbilities,
        );
      });

    program
      .command('bundle')
      .description("show what a role's harness is given: its prompt, tools and settings")
      .meta({ group: 'Connect your own programs', order: 50, examples: ['usher bundle bean prompt.md'] })
      .argument('<role>')
      .argument('[name]', 'only this file, such as prompt.md')
      .action(async (role: string, name: string | undefined, _, command: Command) => {
        const { files } = await withHumanClient(command, (client) => client.call('role.bundle', { role }));
        if (name === undefined) return printResult(command, { files }, printBundle);
        const text = Object.hasOwn(files, name) ? files[name] : undefined;
        if (text === undefined)
          throw new CliError(formatUnknownValue('file', name, Object.keys(files)), EXIT_CODES.misused);
        printResult(command, { files: { [name]: text } }, () => writeParts(process.stdout, [text]));
      });

    const vendor = new Argument('[provider]', 'by default, told from the key').choices(['anthropic', 'openai']);
    program
      .command('login')
      .description('store an API key or a Claude subscription token, typed in or from standard input')
      .meta({
        group: 'Get started',
        order: 30,
        examples: ['usher login # asks for the key, and does not show it', 'usher login openai < key.txt'],
      })
      .addArgument(vendor)
      .action(async (name, _, command: Command) => (await import('./login.ts')).storeLogin(command, name));

    program
      .command('logout')
      .description('remove what `usher login` stored')
      .meta({ group: 'Look after usher', order: 40, examples: ['usher logout anthropic'] })
      .addArgument(new Argument('[provider]', 'by default, both').choices(['anthropic', 'openai']))
      .action(async (name, _, command: Command) => (await import('./login.ts')).removeLogin(command, name));
  },

  /** A role that can't be launched yet doesn't stop the team, but its human should hear of it now. */
  async ready(human, team) {
    const hasHarness = [...team.roles.values()].some(({ harness }) => harness);
    const harnesses = hasHarness ? (await human.call('harness.list')).harnesses : [];
    const rolesByProblem = new Map<string, string[]>();
    for (const { role, problems } of harnesses) for (const problem of problems) addRole(rolesByProblem, problem, role);
    for (const [problem, roles] of rolesByProblem) {
      printNotice(applyStyle('yellow', `${roles.join(', ')} can't be launched yet. `), problem);
    }
    if (![...team.projects.values()].some(({ kind }) => kind === 'repo')) return;
    // Gates, and the clones of roles without a `harness`, need the sandbox too.
    const { findBubblewrap } = await import('#harness/sandbox/bubblewrap.ts');
    try {
      findBubblewrap(process.env.PATH, 'repositories');
    } catch (error) {
      if (!rolesByProblem.has(getErrorMessage(error))) printNotice(applyStyle('yellow', getErrorMessage(error)));
    }
  },

  status({ harnesses = [] }) {
    const alike = new Map<string, string[]>();
    for (const { role, harness, model, provider, credential, problems } of harnesses) {
      const key = credential ? `, ${provider} credential from ${credential}` : '';
      const lines = JSON.stringify([`on ${harness}${model ? ` with ${model}` : ''}${key}`, ...problems]);
      addRole(alike, lines, role);
    }
    for (const [lines, roles] of alike) {
      const [how, ...problems]: string[] = JSON.parse(lines);
      printLine(`${roles.join(', ')} ${roles.length > 1 ? 'run' : 'runs'} ${how}`);
      for (const problem of problems) printLine(applyStyle('yellow', `  ${problem}`));
    }
  },
};
