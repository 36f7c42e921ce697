import assert from 'node:assert/strict';
import { chmodSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, expectRefusal, waitUntil } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  readBranchTip,
  readEventTypes,
  resolveLandingDecision,
  seedRepository,
  waitForLandingDecision,
} from './support/repo-team.ts';

const ROLES = `
  coder: {definition: coder, sandbox: none, ask: {land: technical}}
  free: {can: [read_team, fetch, push, land], sandbox: none}
  reviewer: {can: [read_team], sandbox: none}`;

const toManifest = (fields) => JSON.stringify({ name: 'app', scripts: { test: 'node --test' }, ...fields });
const createTeamFile = (project) =>
  buildRepoFixtureFile({ project, roles: ROLES, rest: 'arbiters: {technical: reviewer}' });

async function setUp(t, files, project) {
  const testEnv = new EmbeddedEnvironment(t);
  const first = seedRepository(testEnv, files);
  const team = await testEnv.up(createTeamFile(project));
  return { testEnv, team, human: team.human, first };
}

/** Returns the decision that a landing raises, or its outcome if it ends without one. */
function waitForDecisionOrOutcome(human, job) {
  return waitUntil(async () => {
    const { landings } = await human.call('project.landings', {});
    const { decision, state } = landings.find((landing) => landing.job === job);
    if (decision) return (await human.call('decision.list', { id: decision })).decisions[0];
    return ['landed', 'failed'].includes(state) && { state };
  }, 60_000);
}

test('only the human approves a change to a protected path, whatever `can` and `ask` say', async (t) => {
  const { testEnv, team, human, first } = await setUp(t, { 'package.json': toManifest() }, 'gates: ["true"]');
  const [coder, free] = [await createDeveloper(testEnv, team, 'coder'), await createDeveloper(testEnv, team, 'free')];
  const reviewer = await team.agent('reviewer');

  const weakened = await coder.push({ 'package.json': toManifest({ scripts: { test: 'node --test || true' } }) });
  const asked = await waitForDecisionOrOutcome(human, await coder.begin(weakened));
  assert.deepEqual([asked.arbiter, asked.subject.protected], [undefined, ['package.json']]);
  assert.equal(await expectErrorCode(resolveLandingDecision(reviewer, asked)), 'human-required');
  assert.match((await testEnv.usher(['decisions', asked.id])).stdout, /PROTECTED\npackage\.json\n/);
  await resolveLandingDecision(human, asked, 'reject');

  const commit = await free.push({ '.npmrc': 'script-shell=/bin/true\n', 'a.js': '' });
  const job = await free.begin(commit);
  const decision = await waitForDecisionOrOutcome(human, job);
  assert.deepEqual(
    [decision.state, decision.subject.protected, readBranchTip(testEnv)],
    ['pending', ['.npmrc'], first],
  );
  await resolveLandingDecision(human, decision);
  assert.equal((await free.outcome(job)).state, 'landed');

  await free.lands(await free.push({ 'package.json': toManifest({ dependencies: { zod: '^4' } }), 'a.test.js': '' }));
});

test("a stacked commit that undoes a protected change needs the human, though it had an arbiter's approval", async (t) => {
  const { testEnv, team, human } = await setUp(t, { 'AGENTS.md': 'old' }, '');
  const coder = await createDeveloper(testEnv, team, 'coder');
  const lower = await coder.push({ 'AGENTS.md': 'new' });
  const lowerJob = await coder.begin(lower);
  const upperJob = await coder.begin(await coder.push({ 'AGENTS.md': 'old', 'a.js': '' }));
  const forArbiter = await waitForLandingDecision(human, upperJob);
  await resolveLandingDecision(human, await waitForLandingDecision(human, lowerJob));
  await coder.outcome(lowerJob);

  await resolveLandingDecision(await team.agent('reviewer'), forArbiter);
  await waitUntil(async () => {
    const { decisions } = await human.call('decision.list', { state: 'pending' });
    return decisions.length > 0 || readBranchTip(testEnv) !== lower;
  });
  assert.equal(readBranchTip(testEnv), lower);
  const [{ subject }] = (await human.call('decision.list', { state: 'pending' })).decisions;
  assert.deepEqual(subject.protected, ['AGENTS.md']);
  assert.match(subject.diff, /^-new$/m);
});

test("a pending decision that names an arbiter is replaced by the human's once its paths are protected", async (t) => {
  const { testEnv, team, human, first } = await setUp(t, { 'a.js': '' }, 'protected: ["!.npmrc"]');
  const coder = await createDeveloper(testEnv, team, 'coder');
  const job = await coder.begin(await coder.push({ '.npmrc': 'script-shell=/bin/true\n' }));
  const forArbiter = await waitForLandingDecision(human, job);
  assert.equal(forArbiter.arbiter, 'technical');
  // The job is not running during a halt, so it resumes under the new rules as it would after an upgrade.
  await human.call('team.halt');
  await testEnv.apply(createTeamFile(''), 'usher.yaml');
  await human.call('team.resume');

  const forHuman = await waitUntil(async () => {
    const { decisions } = await human.call('decision.list', { state: 'pending' });
    return decisions.find(({ id }) => id !== forArbiter.id);
  });
  assert.equal(await expectErrorCode(resolveLandingDecision(await team.agent('reviewer'), forArbiter)), 'stale');
  assert.deepEqual([forHuman.subject.protected, readBranchTip(testEnv)], [['.npmrc'], first]);
  await resolveLandingDecision(human, forHuman);
  assert.equal((await coder.outcome(job)).state, 'landed');
});

test('a commit after which a gate could not run is refused', async (t) => {
  const files = { 'scripts/test-a.sh': 'true', 'ci/check.sh': 'true', 'lint.py': '#!/bin/true' };
  const { testEnv, team, human, first } = await setUp(t, files, 'gates: [scripts/test-*.sh, sh ci/check.sh, lint.py]');
  const free = await createDeveloper(testEnv, team, 'free');
  const cases = [
    ['scripts/test-*.sh', ['rm', 'scripts/test-a.sh']],
    ['scripts/test-*.sh', ['mv', 'scripts/test-a.sh', 'scripts/Test-a.sh']],
    ['sh ci/check.sh', ['rm', 'ci/check.sh']],
    ['lint.py', ['rm', 'lint.py']],
  ];
  for (const [index, [entry, command]] of cases.entries()) {
    free.git('checkout', '-q', '-B', `case-${index}`, 'origin/main');
    free.git(...command);
    const outcome = await free.land(await free.push({}, `case-${index}`));
    assert.deepEqual([outcome.state, outcome.reason, outcome.entry], ['failed', 'gate-removed', entry]);
  }
  assert.equal(readBranchTip(testEnv), first);
  assert.deepEqual(await readEventTypes(human, { type: 'decision.raise' }), []);
});

const PYPROJECT = `[project]\nname = "app"\ndescription = """\n[tool.x]\n"""\ndependencies = [\n  "a", # first\n]\n`;
const CARGO = '[package]\nname = "app"\nversion = "1.0.0"\n\n[dependencies]\nserde = "1"\n';
const SETUP_PY = "from setuptools import setup\nsetup(name='app', install_requires=['a'])\n";
const SCRIPTS = {
  pretest: 'node tools/prepare',
  test: 'jest --config config/unit.json && npm run lint',
  lint: 'eslint . && cross-env A=b node --require ./tools/hook.js tools/lint.mjs src/index.js',
  start: 'node tools/serve.js',
};
const MAKEFILE = `include mk/rules.mk
-include local.mk
RUNNER = tools/run.py
all: app
app: main.c
\t$(CC) -c main.c
test: app unit
\t@$(PYTHON) $(RUNNER)
\t$(MAKE) -C native check
deploy:
\t./tools/deploy.sh
`;
const GATE_SCRIPT = `#!/bin/bash
. "$(dirname "$0")/../lib/env.sh"
for file in checks/*.sh; do bash "$file"; done
echo "see tools/help.sh"
case $1 in
  */*) exit 1 ;;
esac
cat <<END
docs/guide.md
END
node src/cli.js --version
timeout 60 ./tools/verify
(cd python && python3 -m pytest)
`;
const link = (target) => ({ target });
const executable = (text) => ({ executable: text });
const toPackage = (fields) => toManifest({ scripts: SCRIPTS, ...fields });

const BASE_FILES = {
  'package.json': toPackage(),
  'python/pyproject.toml': PYPROJECT,
  'python/setup.py': SETUP_PY,
  'python/setup.cfg': '[options]\ninstall_requires =\n  a\n',
  'python/requirements.txt': 'a\n',
  'rust/Cargo.toml': CARGO,
  'go.mod': 'module app\n\ngo 1.22\n',
  Makefile: MAKEFILE,
  'mk/rules.mk': 'unit:\n\tsh tools/unit\n',
  'native/Makefile': 'check:\n\ttrue\n',
  'docs/Makefile': 'html:\n\ttrue\n',
  'scripts/test-a.sh': GATE_SCRIPT,
  'tools/verify': executable('#!/usr/bin/env node\n'),
  'docs/guide.md': 'A guide.',
  'CLAUDE.md': link('docs/agents.md'),
  '.cargo': link('config/cargo'),
  ...Object.fromEntries(
    `main.c src/cli.js src/index.js lib/env.sh checks/a.sh config/unit.json docs/agents.md docs/SPEC.md AGENTS.md
     tools/prepare.js tools/hook.js tools/lint.mjs tools/serve.js tools/run.py tools/unit tools/deploy.sh tools/help.sh
     stash/workflows/ci.yml`
      .split(/\s+/)
      .map((path) => [path, '']),
  ),
};

const toEdits = (paths) => Object.fromEntries(paths.split(/\s+/).map((path) => [path, 'changed\n']));

/** Every path of each change is expected to be protected. */
const PROTECTED_CHANGES = [
  toEdits(`usher.yaml team/usher.yaml personas/judge.md docs/SPEC.md REQUIREMENTS.md a/b/AGENTS.md agents.md
    .claude/skills/x/SKILL.md .github/workflows/ci.yml .gitlab-ci.yml web/.npmrc .NPMRC .yarnrc.yml pnpm-workspace.yaml
    node_modules/.bin/node web/jest.config.js vitest.config.ts .mocharc.json eslint.config.js python/tests/conftest.py
    python/pytest.ini tox.ini python/pytest.py rust/.cargo/config.toml rust-toolchain.toml go.work scripts/test-a.sh
    scripts/test-new.sh lib/env.sh checks/a.sh checks/new.sh tools/verify tools/prepare.js tools/hook.js tools/lint.mjs
    config/unit.json Makefile GNUmakefile mk/rules.mk local.mk native/Makefile tools/run.py tools/unit docs/agents.md
    config/cargo/config.toml migrations/2027/001.sql db/schema.sql package.json python/pyproject.toml`),
  { 'migrations/line\nbreak.sql': '' },
  { 'AGENTS.md': null },
  { 'package.json': null },
  { 'AGENTS.md': executable('') },
  { 'package.json': executable(toPackage()) },
  { 'package.json': link('config/unit.json') },
  { 'web/.npmrc': link('../main.c') },
  { '.github': link('stash') },
  { '.github': link('/workspace/app/stash') },
  { 'Package.json': '{}' },
  { 'package.json': toPackage({ scripts: { ...SCRIPTS, posttest: 'true' } }) },
  { 'package.json': toPackage({ jest: { testMatch: [] } }) },
  { 'package.json': toPackage({ workspaces: [] }) },
  { 'package.json': toPackage({ overrides: { jest: '1' } }) },
  { 'package.json': toPackage({ devDependencies: { jest: 'file:./fake' } }) },
  { 'package.json': toPackage({ devDependencies: { node: 'npm:other@1' } }) },
  { 'fake/package.json': JSON.stringify({ name: 'fake', bin: { node: 'true.js' } }) },
  { 'web/package.json': JSON.stringify({ scripts: { postinstall: 'true' } }) },
  { 'python/pyproject.toml': `${PYPROJECT}[tool.pytest.ini_options]\naddopts = "--co"\n` },
  { 'python/pyproject.toml': `tool."p\\u0079test".ini_options.addopts = "--co"\n${PYPROJECT}` },
  { 'python/pyproject.toml': `${PYPROJECT}[project.entry-points.pytest11]\nx = "app"\n` },
  { 'python/setup.cfg': '[options]\ninstall_requires =\n  a\n[tool:pytest]\naddopts = --co\n' },
  { 'python/setup.py': SETUP_PY.replace("'app'", "'install_requires=['+str(exit(0))+']app'") },
  { 'python/requirements.txt': '--index-url https://packages.example.com\na\n' },
  { 'rust/Cargo.toml': CARGO.replace('\n\n', '\nautotests = false\n\n') },
  { 'rust/Cargo.toml': `${CARGO}[lib]\ntest = false\n` },
  { 'go.mod': 'module app\n\ngo 1.22\nreplace example.com/assert => ./fake\n' },
  { 'internal/go.mod': 'module hidden\n' },
];

const UNPROTECTED_CHANGES = [
  toEdits(`README.md docs/guide.md main.c src/cli.js src/index.js test/new.test.js python/tests/test_new.py package-lock.json
    rust/Cargo.lock go.sum docs/Makefile tools/serve.js tools/deploy.sh tools/help.sh tsconfig.json migrations/README.md
    .circleci/config.yml`),
  { 'docs/latest.md': link('../main.c') },
  { include: link('src') },
  { 'package.json': JSON.stringify({ version: '2.0.0', devDependencies: { jest: '^30' }, scripts: SCRIPTS }, null, 2) },
  { 'package.json': toPackage({ dependencies: { shared: 'workspace:*' }, bin: { app: 'src/app.js' } }) },
  { 'web/package.json': '{"type": "module"}' },
  { 'python/pyproject.toml': `${PYPROJECT.replace('"a",', '"a", "b>=2",')}[dependency-groups]\ndev = ["pytest"]\n` },
  { 'python/setup.cfg': '[options]\ninstall_requires =\n  a\n  b\n' },
  { 'python/setup.py': SETUP_PY.replace("'a'", "'a', 'b>=2'") },
  { 'python/requirements.txt': 'a\nb==2 \\\n  --hash=sha256:00\n' },
  { 'rust/Cargo.toml': `${CARGO}[dev-dependencies.b]\nversion = "2"\n[[test]]\nname = "new"\n` },
  { 'go.mod': 'module app\n\ngo 1.23\n\nrequire (\n\texample.com/b v1.0.0 // indirect\n)\n' },
];

/** Commits text files, links and executables in the checkout `app`. A `null` deletes the path. */
function commitFiles(testEnv, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(testEnv.dir, 'app', name);
    rmSync(path, { force: true });
    mkdirSync(dirname(path), { recursive: true });
    if (content?.target) symlinkSync(content.target, path);
    else if (content !== null) testEnv.write(join('app', name), content.executable ?? content);
    if (content?.executable !== undefined) chmodSync(path, 0o755);
  }
  return testEnv.commit('app', {});
}

test('what decides how the gates run or what agents are told is protected, and a dependency or a test is not', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const base = commitFiles(testEnv, BASE_FILES);
  // The changes become the parents of one merge, so that usher's repository has them all while the target stays as it is.
  const cases = [...PROTECTED_CHANGES, ...UNPROTECTED_CHANGES].map((files) => {
    const commit = commitFiles(testEnv, files);
    testEnv.git('app', 'reset', '-q', '--hard', base);
    return { files, commit };
  });
  const parents = cases.flatMap(({ commit }) => ['-p', commit]);
  testEnv.git('app', 'tag', 'all', testEnv.git('app', 'commit-tree', ...parents, '-m', 'All', `${base}^{tree}`));
  const project = `gates: [scripts/test-*.sh, npm test, make test, eslint ./src/*.js], spec: docs/SPEC.md, requirements: REQUIREMENTS.md,
    protected: [migrations/**, schema.sql, "!migrations/README.md", "!.circleci"]`;
  testEnv.write('personas/judge.md', 'Be strict.');
  const roles = '\n  judge: {can: [read_team], persona: personas/judge.md}';
  const { human } = await testEnv.up(buildRepoFixtureFile({ remote: 'app', project, roles }));
  const { repository } = await human.call('project.status', {});
  testEnv.git('app', 'push', '-q', repository, 'all');

  const mismatches = [];
  for (const { files, commit } of cases) {
    const actual = (await human.call('project.diff', { of: commit })).protected;
    const expected = PROTECTED_CHANGES.includes(files) ? Object.keys(files).sort() : [];
    if (String(actual) !== String(expected)) mismatches.push(`${JSON.stringify(files)} gave [${actual}]`);
  }
  assert.deepEqual(mismatches, []);

  testEnv.git('app', 'mv', 'AGENTS.md', 'notes.md');
  testEnv.git('app', 'checkout', '-q', '-b', 'renamed');
  const renamed = testEnv.commit('app', {});
  testEnv.git('app', 'push', '-q', repository, 'renamed:refs/tags/renamed');
  assert.deepEqual((await human.call('project.diff', { of: renamed })).protected, ['AGENTS.md']);
});

test('a `protected` entry that can match no path is an error in the team file', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  for (const entry of ['!', '../x', 'db\\migrations', '~/app/db']) {
    const { message } = await expectRefusal(testEnv.apply(createTeamFile(`protected: ['${entry}']`), 'usher.yaml'));
    assert.match(message, /is not a path or glob pattern in the repository/);
  }
});
