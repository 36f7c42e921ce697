/** A comment, a separator between commands, or a word with its quoted parts. */
const TOKEN = /#[^\n]*|([\n;&|()`])|(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|()`<>])+/g;
const ASSIGNMENT = /^[ \t]*(?:export |readonly |local )?(\w+)[ \t]*[:?]?=[ \t]*([^\n;]{1,200})$/gm;
/** `$(dirname "$0")` and its like, which stand for a directory that only running the script would tell. */
const DIRECTORY_SUBSTITUTION = /\$\((?:dirname|pwd|git rev-parse)\b[^()\n]*\)/g;

/** Joins continued lines, and expands the variables that a shell script or makefile assigns on a line of their own. */
export function expandVariables(source: string): string {
  const text = source.replace(/\\\r?\n/g, ' ').replace(DIRECTORY_SUBSTITUTION, '$$DIRECTORY');
  const values = new Map([['MAKE', 'make']]);
  const expand = (part: string) =>
    part.replace(/\$(?:\((\w+)\)|\{(\w+)[^{}\n]*\}|(\w+))/g, (_, ...names: (string | undefined)[]) => {
      const name = names[0] ?? names[1] ?? names[2] ?? '';
      return values.get(name) ?? `$${name}`;
    });
  for (const [, name = '', value = ''] of text.matchAll(ASSIGNMENT)) {
    const expanded = expand(value.trim().replace(/["']/g, ''));
    if (expanded.length <= 200 && !/[(`]/.test(expanded)) values.set(name, expanded);
  }
  return expand(text);
}

/**
 * Returns the words of each simple command in a shell script, without quotes. It approximates the shell's grammar: a
 * quoted word that has whitespace is also returned as commands, as for `sh -c "…"` and `eval "$(…)"`.
 */
export function listSimpleCommands(script: string): string[][] {
  const commands: string[][] = [[]];
  const nestedScripts: string[] = [];
  for (const [token, separator] of script.matchAll(TOKEN)) {
    if (separator) commands.push([]);
    else if (!token.startsWith('#')) {
      const word = token.replace(/"([^"]*)"|'([^']*)'/g, '$1$2');
      commands.at(-1)?.push(word);
      const isMessage = /^(echo|printf)$/.test(commands.at(-1)?.[0] ?? '') && !/\$\(|`/.test(word);
      if (/\s/.test(word) && word.length < token.length && !isMessage) nestedScripts.push(word);
    }
  }
  return [...commands.filter((words) => words.length > 0), ...nestedScripts.flatMap(listSimpleCommands)];
}
