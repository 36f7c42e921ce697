import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

export const MAKE_FIXTURE = 'npm run -s build && node --import tsx bus/tests/fixtures/make.ts';

export const getFixturePath = (format, extension) =>
  join(import.meta.dirname, '../fixtures', `format-${format}.${extension}`);

/**
 * Installs the stored fixture of `format` in the home of `testEnv`. @returns the store's path and the fixture's
 * metadata
 */
export function installFixture(testEnv, format) {
  if (!existsSync(getFixturePath(format, 'db.gz')))
    throw new Error(`Format ${format} has no fixture. Run: ${MAKE_FIXTURE}`);
  const store = testEnv.write('home/store/usher.db', gunzipSync(readFileSync(getFixturePath(format, 'db.gz'))));
  return { store, ...JSON.parse(gunzipSync(readFileSync(getFixturePath(format, 'json.gz')))) };
}

/** Returns a call's result as plain JSON, with `testEnv.dir` removed from its paths. */
export async function readPortableResult(testEnv, client, call, args) {
  return JSON.parse(JSON.stringify(await client.call(call, args)).replaceAll(testEnv.dir, ''));
}
