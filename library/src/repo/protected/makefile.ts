/** Returns the file names in the `include` directives of a makefile. */
export function listIncludedFiles(makefile: string): string[] {
  return [...makefile.matchAll(/^ *[-s]?include[ \t]+([^\n#]+)/gm)].flatMap(([, names = '']) => splitWords(names));
}

/**
 * Returns the shell commands that `make GOALS` can run: the recipes of the goals, of their prerequisites and of all
 * pattern rules, and each `$(shell …)`. Without a goal that the makefile defines, the default goal is used.
 */
export function listRecipeLines(makefile: string, goals: readonly string[]): string[] {
  const rules = new Map<string, { prerequisites: string[]; recipe: string[] }>();
  let targets: string[] = [];
  for (const line of makefile.split('\n')) {
    const [, names, prerequisites = '', inlineRecipe] =
      /^([^\t:=#][^:=#]*)::?(?![:=])([^;#]*)(?:;(.*))?/.exec(line) ?? [];
    if (names !== undefined) targets = splitWords(names);
    const command = line.startsWith('\t') ? line : inlineRecipe;
    for (const target of targets) {
      const rule = rules.get(target) ?? { prerequisites: [], recipe: [] };
      rules.set(target, rule);
      rule.prerequisites.push(...splitWords(prerequisites));
      if (command !== undefined) rule.recipe.push(command.replace(/^[\s@+-]+/, ''));
    }
  }
  const allTargets = [...rules.keys()];
  const definedGoals = goals.filter((goal) => rules.has(goal));
  const defaultGoal =
    /^\.DEFAULT_GOAL\s*:?=\s*(\S+)/m.exec(makefile)?.[1] ?? allTargets.find((name) => name[0] !== '.');
  const reachable = new Set(definedGoals.length > 0 ? definedGoals : [defaultGoal ?? '']);
  for (const target of allTargets) if (/[%$]/.test(target)) reachable.add(target);
  for (const target of reachable) for (const name of rules.get(target)?.prerequisites ?? []) reachable.add(name);
  const shellCalls = [...makefile.matchAll(/\$\(shell ([^\n)]*)/g)].map(([, command = '']) => command);
  return [...[...reachable].flatMap((target) => rules.get(target)?.recipe ?? []), ...shellCalls];
}

function splitWords(text: string): string[] {
  return text.split(/\s+/).filter(Boolean);
}
