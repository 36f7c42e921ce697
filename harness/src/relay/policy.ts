import type { ProviderName } from '#bus/ports/launcher.ts';
import { type Json, listOf, toStringValue } from '../drivers/driver.ts';

/** The model calls of each API. Nothing else is forwarded: no files, batches, stored responses or accounts. */
export const MODEL_CALLS: Record<ProviderName, readonly string[]> = {
  anthropic: ['/v1/messages', '/v1/messages/count_tokens'],
  openai: ['/v1/responses', '/v1/responses/compact', '/v1/chat/completions'],
  'openai-chat': ['/v1/chat/completions'],
};

/** Tools that the harness carries out. Any other kind runs at the provider, outside the sandbox. */
const CLIENT_TOOL =
  /^(function|custom|namespace|local_shell|apply_patch|tool_search|(bash|text_editor|memory|tool_search_tool_[a-z0-9]+)_\d+)$/;
const SEARCH_TOOL = /^web_search(_|$)/;
const SEARCH_MODEL = /(\b|_)(search|deep-research|sonar|compound)\b|:online/i;
const SEARCH_KEYS = ['web_search_options', 'search_parameters', 'enable_search'];
/** These bring in tools, or data that is stored under the user's account. */
const HOSTED_KEYS = ['mcp_servers', 'container', 'plugins', 'prompt', 'conversation', 'background'];

export interface RelayPolicy {
  hasProviderSearch: boolean;
  /** The models that the team file names, which are the human's choice whatever they do. */
  models: readonly (string | undefined)[];
}

/** What a model call asks of the provider that its role may not, if anything. */
export function findPolicyViolation(
  body: NonNullable<Json>,
  { hasProviderSearch, models }: RelayPolicy,
): string | undefined {
  const model = toStringValue(body.model);
  if (!hasProviderSearch && SEARCH_MODEL.test(model) && !models.includes(model)) return 'a model that searches the web';
  const key = [...HOSTED_KEYS, ...(hasProviderSearch ? [] : SEARCH_KEYS)].find((each) => body[each]);
  if (key) return `"${key}"`;

  const inputs = [...listOf(body.system), ...listOf(body.messages), ...listOf(body.input)];
  const parts = flattenParts(inputs);
  // Tools can also be declared in the middle of a conversation.
  const holders = [body, ...parts].filter((part) => part?.tools != null || part?.tool != null);
  const declared = holders.flatMap((holder) => [holder?.tools ?? [], holder?.tool?.definition ?? []].flat());
  for (const tool of flattenParts(declared)) {
    const type = tool?.type == null ? 'custom' : toStringValue(tool.type);
    const isAllowed = CLIENT_TOOL.test(type) || (hasProviderSearch && SEARCH_TOOL.test(type));
    if (!isAllowed) return `the provider's own tool ${JSON.stringify(type.slice(0, 60))}`;
  }
  return parts.some(isFetched) ? 'a URL for the provider to fetch' : undefined;
}

/** Items with all that is nested in them, leaving out tools' arguments and schemas, which are only data. */
function flattenParts(items: Json[]): Json[] {
  const all = [...items];
  for (const item of all) {
    // Each call brings the whole conversation, and `flat` here would cost more than parsing it does.
    for (const nested of [
      item?.content,
      item?.output,
      item?.source,
      toStringValue(item?.type) === 'namespace' && item?.tools,
    ]) {
      if (!nested || typeof nested !== 'object') continue;
      for (const part of Array.isArray(nested) ? nested : [nested])
        if (part && typeof part === 'object') all.push(part);
    }
  }
  return all;
}

/** A picture or a document that is given by its address would carry data out in that address. */
function isFetched(part: Json): boolean {
  const isRemote = (value: Json) => value && !(toStringValue(value) || toStringValue(value.url)).startsWith('data:');
  return (
    toStringValue(part?.type) === 'url' ||
    Object.keys(part ?? {}).some((key) => key.endsWith('_url') && isRemote(part?.[key]))
  );
}
