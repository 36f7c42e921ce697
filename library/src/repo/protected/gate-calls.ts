import { basename, dirname, join } from 'node:path';
import { listIncludedFiles, listRecipeLines } from './makefile.ts';
import { expandVariables, listSimpleCommands } from './shell-commands.ts';
import { MAX_PATH_LENGTH, type SourceTree } from './source-tree.ts';

export interface GateCalls {
  /** The scripts, makefiles and configuration files that the commands use, or would use if they existed. */
  paths: Set<string>;
  /** The glob patterns by which they name such files, which also cover the files that a commit adds. */
  patterns: Set<string>;
  /** The last path segment of every word in those commands. */
  words: Set<string>;
}

interface Scope {
  /** The directories that a relative path may start from. `cd` adds one, and none is ever removed. */
  directories: Set<string>;
  /** Whether the command is in the team file itself. */
  isTopLevel?: boolean;
}

const MAX_DIRECTORIES = 32;
const KEYWORD = /^(\w+=.*|if|then|elif|else|do|while|until|!|\{|env|exec|time|command)$/s;
const NON_EXECUTING = /^(echo|printf|e?grep|test|\[\[?|ls|rm|cp|mv|chmod|touch|diff|git|wc|shellcheck|shfmt)$/;
const SHELL = /^((ba|da|z|k)?sh|source)$/;
const INTERPRETER = /^(node(js)?|tsx|ts-node|bun|deno|zx|python[\d.]*|pypy3?|ruby|perl|php|lua|Rscript|go|uv)$/;
/** With these, an interpreter's arguments are tests, files to check or inline code. */
const NO_SCRIPT_OPTION = /^(--test|--check|-[ce]|--eval|--print|test|vet|build)$/;
const CONFIGURATION_OPTION =
  /^(-[cpr]|--(config(-file)?|project|rcfile|require|import|(experimental-)?loader|env-file|(test-)?reporter|(test-global-)?setup))$/;
/** The same options name other files too, as in `cc -c main.c` and `pip install -r requirements.txt`. */
const CONFIGURATION_FILE = /\.(jsonc?|ya?ml|toml|ini|cfg|conf|[cm]?[jt]s)$|rc$|(^|\/)\.env[^/]*$/;
const PACKAGE_RUNNER = /^(npm|pnpm|yarn|bun|node|npm-run-all|run-[sp]|concurrently|turbo|lerna|nx)$/;
const INSTALL_SCRIPTS = ['install', 'prepare', 'prepublish'];
const DIRECTORY_OPTION = /^(cd|pushd|-C|--(directory|prefix|cwd|dir))$/;
const SHELL_SCRIPT = /\.((ba|z|k)?sh)$/;
const PROGRAM_FILE = /\.([cm]?[jt]sx?|py|rb|pl|php|lua|R|go)$/;
/** Tests and the product's own entry points. A gate script runs them, but they are what it judges. */
const CODE_UNDER_TEST =
  /(^|\/)(src|lib|app|bin|cmd|dist)\/|^(index|main|cli|app|server)\.\w+$|[._](test|spec)\.\w+$|(^|\/)test_[^/]*\.py$/;

/**
 * Finds what the `gates` and `setup` commands call, by reading them: through shell scripts, package.json scripts and
 * makefiles. It does not follow the imports of a program in another language.
 */
export async function traceGateCalls(tree: SourceTree, commandLines: readonly string[]): Promise<GateCalls> {
  const tracer = new CallTracer(tree);
  for (const line of commandLines) await tracer.traceScript(line, { directories: new Set(['.']), isTopLevel: true });
  return tracer;
}

class CallTracer implements GateCalls {
  readonly paths = new Set<string>();
  readonly patterns = new Set<string>();
  readonly words = new Set<string>();
  readonly #visited = new Set<string>();

  constructor(private readonly tree: SourceTree) {}

  async traceScript(script: string, scope: Scope): Promise<void> {
    for (const words of listSimpleCommands(expandVariables(script))) {
      const start = words.findIndex((word) => !KEYWORD.test(word));
      if (start >= 0 && NON_EXECUTING.test(words[start] as string)) continue;
      // `--option=value` and `NAME=value` are read as two words.
      const split = (part: string[]) => part.flatMap((word) => word.split(/=(.*)/s, 2));
      const prefix = split(words.slice(0, start < 0 ? undefined : start));
      await this.#traceCommand([...prefix, ...split(start < 0 ? [] : words.slice(start))], prefix.length, scope);
    }
  }

  /** Any word may name a program, so that wrappers such as `timeout 60` and `npx` need no rule of their own. */
  async #traceCommand(words: string[], programIndex: number, scope: Scope): Promise<void> {
    for (const [index, word] of words.entries()) {
      const [name, args] = [basename(word), words.slice(index + 1)];
      this.words.add(name);
      if (DIRECTORY_OPTION.test(word)) this.#addDirectory(args[0] ?? '', scope);
      if (CONFIGURATION_OPTION.test(word)) this.#addConfiguration(args[0] ?? '', scope);
      const isProgram = index === programIndex && (word.includes('/') || scope.isTopLevel);
      const isExecutable = word.startsWith('./') && this.#resolve(word, scope).some((path) => this.#isExecutable(path));
      if (isProgram || isExecutable || SHELL_SCRIPT.test(word)) await this.#traceFile(word, scope);
      if (SHELL.test(name) || (word === '.' && index === programIndex)) {
        const script = args.find((arg) => !/^[-+]|^pipefail$/.test(arg));
        await this.#traceFile(script ?? '', scope, true);
      }
      // A variable whose value is unknown, as in `$PYTHON check.py`, counts as an interpreter before a program file.
      const isVariable = index === programIndex && /^\$\w+$/.test(word) && args.some((arg) => PROGRAM_FILE.test(arg));
      if (INTERPRETER.test(name) || isVariable) await this.#traceInterpreter(args, scope);
      if (PACKAGE_RUNNER.test(name) && (name !== 'node' || args[0] === '--run')) await this.#tracePackageScripts(args);
      if (name === 'make' || name === 'gmake') await this.#traceMake(args, scope);
    }
  }

  async #traceFile(word: string, scope: Scope, isShellInput = false): Promise<void> {
    for (const path of this.#resolveScripts(word, scope)) {
      const text = await this.tree.readText(path);
      const hasShebang = text.startsWith('#!');
      // A line of a here-document can look like a command, and name a file that is only data.
      const isRunnable = hasShebang || this.#isExecutable(path) || SHELL_SCRIPT.test(path) || PROGRAM_FILE.test(path);
      if (text !== '' && !isRunnable && !isShellInput && !scope.isTopLevel) continue;
      const isShell = hasShebang ? /^#![^\n]*\b(ba|da|z|k)?sh\b/.test(text) : !PROGRAM_FILE.test(path);
      if (!isShellInput && !isShell && !scope.isTopLevel && CODE_UNDER_TEST.test(path)) continue;
      this.paths.add(path);
      if (!(isShellInput || isShell) || text.includes('\0') || this.#visited.has(path)) continue;
      this.#visited.add(path);
      await this.traceScript(text, { directories: new Set([...scope.directories, dirname(path)]) });
    }
  }

  async #traceInterpreter(args: string[], scope: Scope): Promise<void> {
    for (const [index, arg] of args.entries()) {
      const previous = args[index - 1] ?? '';
      if (previous === '-m') {
        // Python looks for the module in the working directory first, so a new file there would replace it.
        const module = arg.replaceAll('.', '/');
        for (const suffix of ['.py', '.pyc', '/__init__.py', '/__main__.py'])
          await this.#traceFile(module + suffix, scope);
        return;
      }
      const hasFile = (suffix: string) =>
        this.#resolve(arg + suffix, scope).some((path) => this.tree.entries.has(path));
      if (NO_SCRIPT_OPTION.test(arg) && !(arg === 'test' && hasFile('.js'))) return;
      if (arg.startsWith('-') || arg === 'run' || CONFIGURATION_OPTION.test(previous)) continue;
      const suffix = PROGRAM_FILE.test(arg) ? '' : ['', '.js', '/index.js', '/main.go'].find(hasFile);
      if (suffix !== undefined) return this.#traceFile(arg + suffix, scope);
      if (!previous.startsWith('-')) return;
    }
  }

  /** Follows the named scripts in every package.json, since a workspace command runs them in each package. */
  async #tracePackageScripts(args: string[]): Promise<void> {
    const isInstall = args.length === 0 || args.some((arg) => /^(ci|i|install)$/.test(arg));
    const requested = args.map((arg) => arg.replace(/^npm:/, '').replace(/^t$/, 'test'));
    if (isInstall) requested.push(...INSTALL_SCRIPTS);
    const isRequested = (name: string) =>
      requested.some((arg) => arg === name || (arg.includes('*') && name.startsWith(arg.split('*')[0] as string)));
    for (const [directory, scripts] of await this.tree.loadPackageScripts()) {
      for (const [name, line] of Object.entries(scripts)) {
        const key = JSON.stringify(['script', directory, name]);
        if (this.#visited.has(key) || !(isRequested(name) || isRequested(name.replace(/^(pre|post)/, '')))) continue;
        this.#visited.add(key);
        await this.traceScript(String(line), { directories: new Set([directory]) });
      }
    }
  }

  async #traceMake(args: string[], scope: Scope): Promise<void> {
    const getOptionValues = (option: RegExp) => args.filter((_, index) => option.test(args[index - 1] ?? ''));
    const [subdirectory = '.'] = getOptionValues(/^(-C|--directory)$/);
    const named = getOptionValues(/^(-f|--file|--makefile)$/);
    for (const directory of this.#resolve(subdirectory, scope)) {
      const makeScope = { directories: new Set([directory]) };
      const names = named.length > 0 ? named : ['GNUmakefile', 'makefile', 'Makefile'];
      const makefiles = new Set(names.flatMap((name) => this.#resolve(name, makeScope)));
      const key = JSON.stringify(['make', directory, args]);
      if (this.#visited.has(key) || (directory !== '.' && !this.tree.directories.has(directory))) continue;
      this.#visited.add(key);
      let source = '';
      for (const path of makefiles) {
        this.paths.add(path);
        source += `${await this.tree.readText(path)}\n`;
        for (const name of listIncludedFiles(expandVariables(source))) {
          for (const included of this.#resolveScripts(name, makeScope)) makefiles.add(included);
        }
      }
      await this.traceScript(listRecipeLines(expandVariables(source), args).join('\n'), makeScope);
    }
  }

  #addDirectory(word: string, scope: Scope): void {
    for (const path of this.#resolve(word, scope)) {
      if (this.tree.directories.has(path) && scope.directories.size < MAX_DIRECTORIES) scope.directories.add(path);
    }
  }

  #addConfiguration(word: string, scope: Scope): void {
    for (const path of ['', '.js'].flatMap((suffix) => this.#resolve(word + suffix, scope))) {
      if (this.tree.entries.has(path) && CONFIGURATION_FILE.test(path)) this.paths.add(path);
    }
  }

  /** Returns the paths in the repository that `word` may name. A leading variable stands for any of the directories. */
  #resolve(word: string, { directories }: Scope): string[] {
    const relativePath = word.replace(/^\$\w+(\/|$)/, './').replace(/\$\w+/g, '*');
    if (word === '' || word.length > MAX_PATH_LENGTH || /^[/~-]/.test(relativePath)) return [];
    const paths = [...directories].map((directory) => join(directory, relativePath).replace(/\/$/, ''));
    return paths.filter((path) => !/^\.\.(\/|$)/.test(path));
  }

  /** Like `#resolve`, but expands a glob pattern for scripts. Other patterns, as in `case`, name no file that runs. */
  #resolveScripts(word: string, scope: Scope): string[] {
    return this.#resolve(word, scope).flatMap((path) => {
      if (!/[*?[{]/.test(path) || this.tree.entries.has(path)) return path;
      if (!(scope.isTopLevel || SHELL_SCRIPT.test(path) || path.endsWith('.mk'))) return [];
      this.patterns.add(path);
      return this.tree.expandGlob(path);
    });
  }

  #isExecutable(path: string): boolean {
    return this.tree.entries.get(path)?.mode === '100755';
  }
}
