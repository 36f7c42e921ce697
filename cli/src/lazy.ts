import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DIST } from './session/home.ts';

/** Imports `NAME.lazy.ts`, which is bundled separately so that it adds nothing to other commands' startup time. */
export function loadLazy<Module>(name: string): Promise<Module> {
  return import(pathToFileURL(join(DIST, `${name}.lazy.js`)).href);
}
