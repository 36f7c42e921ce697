// Finds the authorization checks in the source by their syntax, and instruments each so that it can be disabled.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from '@babel/parser';

const SOURCE_DIRECTORIES = ['bus/src', 'library/src'];
/** Clients run this code too, so it authorizes nothing. */
const CLIENT_DIRECTORY = 'bus/src/protocol/';

/** Error codes that deny permission, as opposed to reporting invalid input, a size limit or unavailability. */
const DENIAL_CODE_PATTERN =
  /^(revoked|unknown-call|read-only|tester-refused|not-holder|role-held|halted|\w+-required|not-permitted|rate-limited|secret-detected|code-invalid|library-not-configured)$/;
/** Error codes that deny permission in the broker's checks, but not in an adapter or inside a handler. */
const CONCEALING_CODE_PATTERN = /^(not-found|stale|query-argument-invalid)$/;
/** Functions whose only purpose is to throw a refusal. */
const CHECKER = /^(check[A-Z]\w*|authorize|admit)$/;
/** Predicates whose `false` denies access. */
const PREDICATE = /^(may[A-Z]\w*|has(Seat)?Verb|is(Allowed|Arbiter|Assignee|InHistory|Listed))$/;

/** The calls, throws, returns and properties in a node, each with the named function that it is in. */
function collectNodes(node, owner = {}, nodes = []) {
  if (/^(\w*Call|New)Expression$|^(Throw|Return)Statement$|^ObjectProperty$/.test(node.type))
    nodes.push({ node, owner });
  const name = node.id?.name ?? node.key?.name;
  const isNamedFunction = name && (node.params || node.init?.params || node.value?.params);
  for (const child of Object.values(node).flat()) {
    if (child?.type) collectNodes(child, isNamedFunction ? { name, isHandler: node.generator } : owner, nodes);
  }
  return nodes;
}

const getCalleeName = ({ callee }) => callee?.name ?? callee?.property?.name;
const isCall = ({ type }) => type.endsWith('CallExpression');

function parseSources(root) {
  const files = SOURCE_DIRECTORIES.flatMap((directory) =>
    readdirSync(join(root, directory), { recursive: true }).map((file) => `${directory}/${file}`),
  );
  return files
    .filter((file) => /(?<!\.d)\.ts$/.test(file) && !file.startsWith(CLIENT_DIRECTORY))
    .sort()
    .flatMap((file) => {
      const source = readFileSync(join(root, file), 'utf8');
      const { program } = parse(source, { sourceType: 'module', plugins: ['typescript'], attachComment: false });
      return collectNodes(program).map((entry) => ({ ...entry, file, source }));
    });
}

/**
 * Whether `name`, as used in `file`, refers to the function that contains `site`. A file's own functions shadow others.
 */
function refersTo({ file, source }, name, site) {
  if (name !== site.owner.name || file.split('/')[0] !== site.file.split('/')[0]) return false;
  return site.file === file || !new RegExp(`(function|const) ${name}\\b`).test(source);
}

/** Lists the error codes that a thrown expression can have, following calls to error factories. */
function listErrorCodes(sourceNodes, { node, owner, file, source }) {
  const isRefusal = (entry) => entry.node.type === 'NewExpression' && getCalleeName(entry.node) === 'Refusal';
  const descendants = collectNodes(node);
  const factoryNames = descendants.flatMap((entry) => (isCall(entry.node) ? getCalleeName(entry.node) : []));
  // A refusal in a variable comes from a function that its owner calls.
  if (node.argument.name === 'refusal') {
    factoryNames.push(
      ...sourceNodes.flatMap((entry) =>
        entry.file === file && entry.owner.name === owner.name && isCall(entry.node) ? getCalleeName(entry.node) : [],
      ),
    );
  }
  const directRefusals = descendants.filter(isRefusal);
  const factoryRefusals = sourceNodes.filter(
    (entry) => isRefusal(entry) && factoryNames.some((name) => refersTo({ file, source }, name, entry)),
  );
  return (directRefusals.length > 0 ? directRefusals : factoryRefusals).map((entry) => entry.node.arguments[0].value);
}

/**
 * Returns each check, with the text to insert before and after it. There are five shapes: a `throw` that denies
 * permission, a call of a function that contains one, a predicate's return value or a call's `isOffered`, a call's
 * `getFingerprint`, and `recheck`.
 */
export function findChecks(root) {
  const sourceNodes = parseSources(root);
  const checks = [];
  const addCheck = ({ file, source }, node, shape, before, after) => {
    const text = source.slice(node.start, node.end).replace(/\s+/g, ' ').slice(0, 70);
    const id = checks.length;
    const label = `${file}:${node.loc.start.line} ${text}`;
    checks.push({
      id,
      file,
      label,
      shape,
      edits: [
        [node.start, before.replace('ID', id)],
        [node.end, after],
      ],
    });
  };

  const denialSites = [];
  const isChecker = (referrer, name) =>
    CHECKER.test(name) && denialSites.some((site) => refersTo(referrer, name, site));
  for (const entry of sourceNodes.filter(({ node }) => node.type === 'ThrowStatement')) {
    const isBrokerCheck = entry.file.startsWith('bus/') && !entry.owner.isHandler;
    const isDenial = (code) =>
      DENIAL_CODE_PATTERN.test(code) ||
      (isBrokerCheck && CONCEALING_CODE_PATTERN.test(code)) ||
      entry.owner.name === 'authorize';
    if (!listErrorCodes(sourceNodes, entry).some(isDenial)) continue;
    addCheck(entry, entry.node, 'throw', '{ if (probe.shouldThrow(ID)) ', ' }');
    if (!entry.owner.isHandler) denialSites.push(entry);
  }
  for (let size = 0; size < denialSites.length; ) {
    size = denialSites.length;
    const callers = sourceNodes.filter(
      (entry) => !entry.owner.isHandler && isCall(entry.node) && isChecker(entry, getCalleeName(entry.node)),
    );
    denialSites.push(...callers.filter((entry) => !denialSites.includes(entry)));
  }

  for (const entry of sourceNodes) {
    const { node, owner } = entry;
    const callee = isCall(node) && getCalleeName(node);
    // A decision kind's `admit` is optional and takes arguments, unlike the other methods of that name.
    const isDecisionHook = node.type === 'OptionalCallExpression' && node.arguments.length > 0;
    // `Execution.check` is a method without parameters, unlike the other functions of that name.
    const isExecutionCheck = callee === 'check' && node.callee.property && node.arguments.length === 0;
    const property = node.type === 'ObjectProperty' && node.key.name;
    if (isChecker(entry, callee) && (callee !== 'admit' || isDecisionHook)) {
      addCheck(entry, node, 'call', 'probe.runCheck(ID, () => ', ')');
    } else if (property === 'guard' && isChecker(entry, node.value.name)) {
      addCheck(entry, node.value, 'call', '(...args) => probe.runCheck(ID, () => ', '(...args))');
    } else if (node.type === 'ReturnStatement' && PREDICATE.test(owner.name) && node.argument.value !== true) {
      addCheck(entry, node.argument, 'answer', 'probe.overridePredicate(ID, ', ')');
    } else if (property === 'isOffered')
      addCheck(entry, node.value, 'answer', '(...args) => probe.overridePredicate(ID, (', ')(...args))');
    else if (property === 'getFingerprint')
      addCheck(entry, node.value, 'pin', '(...args) => probe.runIndirectCheck(ID, () => (', ')(...args))');
    else if (callee === 'recheck') addCheck(entry, node, 'recheck', 'probe.runIndirectCheck(ID, () => ', ')');
    else if (isExecutionCheck) addCheck(entry, node, 'recheck', 'probe.runIndirectCheck(ID, () => ', ', true)');
  }
  return checks;
}

/** Returns `source` with each of `checks` wrapped in a call to the module `probe`. */
export function instrumentSource(source, checks, probe) {
  const edits = checks.flatMap(({ edits }) => edits).sort((a, b) => b[0] - a[0]);
  const edited = edits.reduce((text, [offset, added]) => text.slice(0, offset) + added + text.slice(offset), source);
  return `import * as probe from ${JSON.stringify(probe)};${edited}`;
}
