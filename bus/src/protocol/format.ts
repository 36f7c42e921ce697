/** As much of a commit's id as a person is shown. */
export const abbreviateCommit = (commit: string): string => commit.slice(0, 12);

/** Such as "1 note" or "1,200 notes". */
export const formatCount = (count: number, noun: string): string =>
  `${count < 1000 ? count : count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Any text as one word of a shell's command line. */
export const quoteShellWord = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;
