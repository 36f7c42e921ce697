// The paths that are protected as a whole, in any directory and in any letter case. manifests.ts has the files of which
// only a part is protected, and gate-calls.ts finds the scripts that the gates call.

const AGENT_INSTRUCTIONS = `
  usher.yaml  AGENTS.md  AGENTS.override.md  CLAUDE.md  CLAUDE.local.md  GEMINI.md  .mcp.json  .cursorrules
  .claude  .codex  .agents  .pi  .cursor  .github/copilot-instructions.md  .github/instructions`;

const CI_WORKFLOWS = `
  .github/workflows  .github/actions  .gitea/workflows  .forgejo/workflows  .gitlab-ci.yml  .gitlab/ci  .ci  .circleci
  .buildkite  .woodpecker  .woodpecker.y*ml  .drone.yml  .travis.yml  azure-pipelines.y*ml  bitbucket-pipelines.yml
  Jenkinsfile  .pre-commit-config.yaml  .husky  .gitattributes`;

/** A committed `node_modules` or `.venv` would supply the programs that a gate runs. */
const PACKAGE_MANAGER_SETTINGS = `
  .npmrc  .yarnrc  .yarnrc.yml  .yarn/releases  .yarn/plugins  .yarn/patches  .pnp.*js  yarn.config.cjs  .pnpmfile.*js
  pnpm-workspace.yaml  package.yaml  package.json5  bunfig.toml  .corepack.env  binding.gyp  node_modules  lerna.json
  turbo.json*  nx.json  .nvmrc  .node-version  .tool-versions  mise.toml  .mise.toml
  pip.conf  pip.ini  uv.toml  poetry.toml  pdm.toml  hatch.toml  .python-version  .venv  sitecustomize.py
  usercustomize.py  entry_points.txt
  .cargo  rust-toolchain  rust-toolchain.toml  build.rs  go.work  go.env
  .mvn  mvnw  gradlew  gradle/wrapper  gradle.properties  settings.gradle  settings.gradle.kts  .bundle`;

const TEST_RUNNER_SETTINGS = `
  jest.config.*  vitest.config.*  vitest.workspace.*  vitest.projects.*  playwright.config.*  cypress.config.*
  ava.config.*  karma.conf.*  .mocharc*  mocha.opts  .taprc  jasmine.json  node.config.json  .nycrc*  nyc.config.*  .c8rc*
  deno.json*
  pytest.ini  .pytest.ini  pytest.toml  .pytest.toml  conftest.py  tox.ini  tox.toml  noxfile.py  .coveragerc
  .config/nextest.toml  .rspec`;

/** The settings of a program, which are protected only where a gate calls that program. */
const SETTINGS_BY_PROGRAM: Record<string, string> = {
  tsc: 'tsconfig*.json  jsconfig.json',
  eslint: 'eslint.config.*  .eslintrc*  .eslintignore',
  biome: 'biome.json*',
  prettier: 'prettier.config.*  .prettierrc*  .prettierignore',
  vitest: 'vite.config.*',
  jest: 'babel.config.*  .babelrc*',
  ruff: 'ruff.toml  .ruff.toml',
  mypy: 'mypy.ini  .mypy.ini',
  pyright: 'pyrightconfig.json',
  flake8: '.flake8',
  pylint: 'pylintrc  .pylintrc',
  clippy: 'clippy.toml  .clippy.toml',
  fmt: 'rustfmt.toml  .rustfmt.toml',
  'golangci-lint': '.golangci.*',
  shellcheck: '.shellcheckrc',
  just: 'justfile  .justfile  *.just',
  task: 'Taskfile.*',
  rake: 'Rakefile  *.rake',
  cmake: 'CMakeLists.txt  CMakePresets.json  *.cmake',
  ctest: 'CMakeLists.txt  CMakePresets.json  *.cmake',
  meson: 'meson.build',
};

/** Returns `path` as a case-insensitive file system compares it. */
export function foldPath(path: string): string {
  return path.normalize('NFKC').toLowerCase();
}

/** Returns a matcher for folded paths. Each name above stands for a file, or for a directory with all that is in it. */
export function createDefaultMatcher(calledWords: ReadonlySet<string>): (foldedPath: string) => boolean {
  const programSettings = Object.entries(SETTINGS_BY_PROGRAM).flatMap(([program, names]) =>
    calledWords.has(program) ? names : [],
  );
  const lists = [AGENT_INSTRUCTIONS, CI_WORKFLOWS, PACKAGE_MANAGER_SETTINGS, TEST_RUNNER_SETTINGS, ...programSettings];
  const names = foldPath(lists.join(' ')).trim().split(/\s+/);
  const alternatives = names.map((name) => name.replaceAll('.', '\\.').replaceAll('*', '[^/]*'));
  const pattern = new RegExp(`(?:^|/)(?:${alternatives.join('|')})(?:/|$)`);
  return (foldedPath) => pattern.test(foldedPath);
}
