import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DIST } from '../../session/home.ts';

/** The JSON Schema of the team file, which the build writes. */
export const SCHEMA_FILE = join(DIST, 'usher.schema.json');

/** Returns the modeline that points an editor at the schema. It uses a URL, because a path would end at a space. */
export const formatSchemaComment = (): string => `# yaml-language-server: $schema=${pathToFileURL(SCHEMA_FILE)}`;
