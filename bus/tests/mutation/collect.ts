// Replaces node:test in the copy's test files, so that a file is loaded once and its tests can be run many times.
export const collected = [];

export function test(name, ...rest) {
  collected.push({ name, body: rest.at(-1) });
}
