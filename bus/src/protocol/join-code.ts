/** A join code up to its role: three random groups, in any case, with dashes, spaces or nothing between them. */
const START = /\bUSH[-\s]*(\w{4})[-\s]*(\w{4})[-\s]*(\w{4})-?/gi;

/** The same for a code in any case, with spaces anywhere, or with spaces in place of the dashes before its role. */
export function normalizeJoinCode(code: string): string {
  return code.replace(/\s/g, '').toUpperCase().replace(START, '$1$2$3');
}

/** For prose, in which `redactJoinCodes` would also match words such as "ushered into that". */
export function redactMintedCodes(text: string): string {
  return text.replace(/\bUSH(?:-[0-9A-Z]{4}){3}-/gi, 'USH-…-');
}

/** For a text that is kept, and that may quote a code which was given in the wrong place. */
export function redactJoinCodes(text: string): string {
  return text.replace(START, 'USH-…-');
}
