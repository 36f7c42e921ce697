// Manifests hold both dependencies, which agents may change, and settings that decide how the gates run. Each extractor
// drops the parts that are known to be harmless and returns the rest, so an unknown key is protected.

import { listTomlEntries } from './toml-entries.ts';

/** @param calledWords the words of the commands that the gates run, which include the names of their programs */
export type SettingsExtractor = (text: string, calledWords: ReadonlySet<string>) => unknown;

const PACKAGE_METADATA =
  /^(name|version|description|keywords|homepage|bugs|license|author|contributors|maintainers|funding|repository|private|files|main|module|browser|types|typings|typesVersions|exports|imports|type|sideEffects|engines|os|cpu|man|publishConfig|peerDependenciesMeta|bundled?Dependencies)$/;
const PACKAGE_DEPENDENCIES = /^(d|devD|peerD|optionalD)ependencies$/;
/** A version range or a tag, and so no path, URL or alias. */
const REGISTRY_VERSION = /^(?!\.|.*\.(tgz|tar|gz)$)[\w.^~<>=|*+ -]*$/;
/** npm puts `node_modules/.bin` first on the PATH of every script, so a package can replace these too. */
const IMPLICIT_PROGRAMS = /^(node|npm|npx|sh|bash|env)$/;

const extractPackageSettings: SettingsExtractor = (text, calledWords) => {
  const manifest = JSON.parse(text.replace(/^\ufeff/, '') || '{}');
  const isCalled = (name: unknown) => {
    const program = String(name)
      .split(/[/\\:]/)
      .at(-1) as string;
    return calledWords.has(program) || IMPLICIT_PROGRAMS.test(program);
  };
  const settings = Object.entries(manifest).flatMap(([key, value]): [string, unknown][] => {
    if (PACKAGE_METADATA.test(key)) return [];
    if (key === 'bin') {
      const programs = typeof value === 'string' ? [manifest.name] : Object.entries(value ?? {}).flat();
      return programs.some(isCalled) ? [[key, value]] : [];
    }
    if (key === 'scripts') return Object.entries(value ?? {}).map(([name, line]) => [`scripts.${name}`, line]);
    if (!PACKAGE_DEPENDENCIES.test(key)) return [[key, value]];
    return Object.entries(value ?? {}).filter(([name, source]) => isCalled(name) && !REGISTRY_VERSION.test(source));
  });
  return settings.sort(([left], [right]) => (left < right ? -1 : 1));
};

const PYPROJECT_UNPROTECTED =
  /^(project\.(?!entry-points|scripts|gui-scripts|")|dependency-groups\b|tool\.(setuptools\.(packages|package-d|py-modules)|(uv|pdm)\.dev-dependencies|uv\.sources\b|poetry\.(name|version|description|authors|license|readme|keywords|classifiers|urls|packages|extras|group|(dev-)?dependencies)\b))/;
const PYPROJECT_SCRIPT = /^(?:project\.(?:gui-)?scripts|tool\.poetry\.scripts)\.([\w-]+)$/;

const extractPyprojectSettings: SettingsExtractor = (text, calledWords) =>
  listTomlEntries(text).filter(({ key }) => {
    const program = PYPROJECT_SCRIPT.exec(key)?.[1];
    return program === undefined ? !PYPROJECT_UNPROTECTED.test(key) : calledWords.has(program);
  });

const CARGO_UNPROTECTED =
  /^((workspace\.|target\..+\.)?((dev|build)-)?dependencies\b|features\.(?!default$)[\w-]+$|(workspace\.)?package\.(name|version|authors|edition|rust-version|description|documentation|readme|homepage|repository|license|license-file|keywords|categories|publish|include|exclude)\b|(bin|test|bench|example)\.(name|path)$)/;

const extractCargoSettings: SettingsExtractor = (text) =>
  listTomlEntries(text).filter(({ key }) => !CARGO_UNPROTECTED.test(key));

const listLines = (text: string) => text.split(/\r\n?|\n/).filter((line) => line.trim() !== '');

/** `module` is kept, since a new `go.mod` takes its directory out of `go test ./...`. */
const extractGoSettings: SettingsExtractor = (text) => {
  let block: string | undefined;
  return listLines(text.replace(/\/\/[^\n]*/g, '')).flatMap((line) => {
    const statement = line.trim();
    const directive = block ?? /^\w*/.exec(statement)?.[0];
    if (statement.endsWith('(')) block = directive;
    else if (statement === ')') block = undefined;
    return directive === 'require' || directive === 'go' ? [] : statement;
  });
};

/** Keeps pip's options, such as `--index-url` and `-r`. */
const extractPipOptions: SettingsExtractor = (text) => {
  // pip also reads UTF-16, and splits lines where Python does.
  const lines = text.replace(/[\0\ufeff\ufffd]|\\\r?\n/g, '').split(/[^\P{Cc}\t]|[\u2028\u2029]/u);
  return lines.filter((line) => /^\s*[-$]/.test(line) && !/^\s*--hash[= ]\S+\s*$/.test(line));
};

const extractSetupCfgSettings: SettingsExtractor = (text) => {
  let isProtected = true;
  return listLines(text).filter((line) => {
    // An indented header may be a continuation line, so it can only start a protected section.
    if (/^\s*\[/.test(line)) isProtected = !/^\[(metadata|options(\.(extras_require|package[\w.]+))?)\]\s*$/.test(line);
    return isProtected || /^entry.points/i.test(line);
  });
};

/** `setup.py` is a program, so only a plain version and lists of plain requirement strings are dropped. */
const extractSetupPySettings: SettingsExtractor = (text) =>
  text
    .replace(/\b(install_requires|tests_require)\s*=\s*\[\s*((["'])\w[\w.,<>=!~*[\] -]*\3\s*(,\s*)?)*\],?/g, '')
    .replace(/\bversion\s*=\s*(["'])[\w.+-]+\1/g, '')
    .split('\n')
    .filter((line) => line.trim() !== '');

const extractMavenSettings: SettingsExtractor = (text) =>
  text.replace(/<dependency>(\s*<(\w+)>[^<]*<\/\2>)*\s*<\/dependency>|<\/?dependencies>/g, '').split(/\s+/);

const extractGradleSettings: SettingsExtractor = (text) =>
  listLines(text).filter((line) => !/^\s*(\w*([iI]mplementation|Only)|api)[ (]+(["'])[\w.:-]+\3\)?\s*$/.test(line));

const EXTRACTORS: [fileName: RegExp, extractor: SettingsExtractor][] = [
  [/^package\.json$/, extractPackageSettings],
  [/^pyproject\.toml$/, extractPyprojectSettings],
  [/^setup\.cfg$/, extractSetupCfgSettings],
  [/^setup\.py$/, extractSetupPySettings],
  [/^(requirements|constraints)[\w.-]*\.txt$/, extractPipOptions],
  [/^Cargo\.toml$/, extractCargoSettings],
  [/^go\.mod$/, extractGoSettings],
  [/^pom\.xml$/, extractMavenSettings],
  [/^build\.gradle(\.kts)?$/, extractGradleSettings],
];
const ANY_CASE_EXTRACTORS = EXTRACTORS.map(([name, extractor]) => [new RegExp(name, 'i'), extractor] as const);

/** Returns the extractor for the manifest at `foldedPath`, or undefined if that is no manifest. */
export function findSettingsExtractor(foldedPath: string): SettingsExtractor | undefined {
  const fileName = foldedPath.slice(foldedPath.lastIndexOf('/') + 1);
  return ANY_CASE_EXTRACTORS.find(([name]) => name.test(fileName))?.[1];
}

/** Whether the file name in `path` is a manifest's in its usual letter case. Another case could shadow the real one. */
export function hasManifestName(path: string): boolean {
  const fileName = path.slice(path.lastIndexOf('/') + 1);
  return EXTRACTORS.some(([name]) => name.test(fileName));
}
