import * as z from 'zod';
import { createHostPathSchema, type TeamFileContext } from './file-context.ts';
import { hostList } from './hosts.ts';
import type { FingerprintedKey } from './keys.ts';

export const webRoleKeys = {
  web_hosts: {
    schema: hostList.optional(),
    description: 'The only hosts whose pages it may read. Without it, any public one.',
    order: 70,
    fingerprints: [],
  },
} satisfies Record<string, FingerprintedKey<'sandbox'>>;

export const BRAVE_URL = 'https://api.search.brave.com/res/v1/web/search';

const serviceUrl = z.url({ protocol: /^https?$/, error: 'Give a whole URL, such as http://localhost:8888.' });

export function createWebTeamKeys(place: TeamFileContext) {
  const searxng = z.strictObject({ provider: z.literal('searxng'), url: serviceUrl });
  const brave = z
    .strictObject({
      provider: z.literal('brave'),
      url: serviceUrl.default(BRAVE_URL),
      key_env: z.string().min(1).optional(),
      key_file: createHostPathSchema(place).optional(),
    })
    .refine(({ key_env, key_file }) => !(key_env && key_file), 'Give `key_env` or `key_file`, not both.');
  const error = '`search` needs `provider: searxng` with its `url`, or `provider: brave`.';
  return {
    search: {
      schema: z.discriminatedUnion('provider', [searxng, brave], { error }).optional(),
      description:
        "The team's web search: `{provider: searxng, url}`, or `{provider: brave}` with `key_env` or `key_file`.",
      order: 80,
    },
  };
}
