import { homedir } from 'node:os';
import { readGitOutput } from '#library/git/run.ts';
import { formatInlineYaml } from '../../views/inline-yaml.ts';
import { detectBuildSettings } from './build.ts';

export interface RepoTeamFile {
  /** The text of usher.yaml. */
  source: string;
  /** Messages for the user: what was detected, and the next steps. */
  notes: string[];
}

const SPEC_PATTERN = /^(docs?\/)?spec(ification)?\.(md|txt)$/i;
const REQUIREMENTS_PATTERN = /^(docs?\/)?requirements\.md$/i;

const abbreviateHome = (path: string) => (path.startsWith(`${homedir()}/`) ? `~${path.slice(homedir().length)}` : path);

/** Builds the team file for the Git repository whose root is `directory`, where the file will be saved. */
export async function buildRepoTeamFile(options: {
  directory: string;
  team: string;
  harness: string;
}): Promise<RepoTeamFile> {
  const { directory, team, harness } = options;
  const runGit = (...args: string[]) => readGitOutput(args, { env: process.env, cwd: directory, allow: [1] });
  const branches = (await runGit('for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads'))
    .split('\n')
    .filter(Boolean);
  const currentBranch = await runGit('symbolic-ref', '-q', '--short', 'HEAD');
  const originBranch = (await runGit('symbolic-ref', '-q', '--short', 'refs/remotes/origin/HEAD')).replace(
    'origin/',
    '',
  );
  const branch =
    [originBranch, 'main', 'master', currentBranch].find((name) => branches.includes(name)) ??
    (currentBranch || branches[0]);
  const tracked = (await runGit('ls-files', '-z')).split('\0');
  const { setup, gates, network, toolchains } = detectBuildSettings(directory, tracked);
  const mounts = toolchains.map(abbreviateHome);
  const PATH = mounts.map((path) => `${path}/bin`).join(':');
  const [spec, requirements] = [SPEC_PATTERN, REQUIREMENTS_PATTERN].map((name) =>
    tracked.find((path) => name.test(path)),
  );

  const formatKey = (name: string, value: unknown, comment: string) =>
    (Array.isArray(value) ? value.length > 0 : value)
      ? [`    # ${comment}`, `    ${name}: ${formatInlineYaml(value)}`]
      : [];
  const project = [
    ...formatKey('remote', '.', 'This checkout. usher never changes it: landed work waits until you run `usher pull`.'),
    ...formatKey('branch', branch, 'Where work lands.'),
    ...formatKey('setup', setup, 'Runs in each new clone, and before the gates.'),
    ...formatKey('network', network, 'The only hosts that setup, gates and agents with a clone can reach.'),
    ...(tracked.includes('Cargo.toml')
      ? ["    # `cargo fetch` needs the hosts of your registry's index and downloads in `network`."]
      : []),
    ...formatKey('mounts', mounts, 'Your toolchain, read-only.'),
    ...formatKey('env', PATH && { PATH }, "This PATH goes before the sandbox's own."),
    ...formatKey('gates', gates, 'Nothing lands unless each of these exits with 0. `usher gate` tries them.'),
    ...(gates.length === 0
      ? ['    # Scripts or commands that must pass before anything lands.', '    # gates: [make test]']
      : []),
    '    # Only you can approve a change to how the gates run, or to what agents are told. To protect more:',
    '    # protected: [migrations/**]',
    ...formatKey('spec', spec, 'What the agents read as the spec.'),
    ...(requirements ? ['    # With this, each task must cite a requirement that you approved.'] : []),
    ...(requirements ? [`    # requirements: ${requirements}`] : []),
  ];
  const source = `team: ${formatInlineYaml(team)}
projects:
  ${formatInlineYaml(team)}:
    kind: repo
${project.join('\n')}
roles:
  pm: {definition: pm, harness: ${harness}}
  # The reviewer approves each landing, so the team can work while you are away. To approve them yourself, write "land: human".
  coder: {definition: coder, harness: ${harness}, ask: {land: technical}}
  reviewer: {definition: reviewer, harness: ${harness}}
arbiters: {technical: reviewer}
`;
  const notes = [
    branches.length === 0
      ? 'This repository has no commits. Make a first one before `usher up`.'
      : `Work lands on ${branch}.`,
    gates.length > 0
      ? `Gates: ${gates.join(', ')}. After \`usher up\`, check with \`usher gate\` that they pass in the sandbox.`
      : 'No tests were found, so only the reviewer stands before a landing. Add `gates` to usher.yaml.',
    'Give the pm a goal with `usher chat pm`. `usher pull` shows you what has landed, and brings it in.',
  ];
  return { source, notes };
}
