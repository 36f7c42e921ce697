import type { ProviderName } from '#bus/ports/launcher.ts';
import { PROMPT_FILE } from '../bundle/file-names.ts';
import {
  createToolErrorEvent,
  createToolEvent,
  extractErrorMessage,
  formatJsonFile,
  getContentText,
  type HarnessDriver,
  toStringValue,
} from './driver.ts';
import { PI_SERVER_KEYS, PI_WHOLE_RESULTS } from './mcp-settings.ts';

/** pi knows the models of the first two. Any other server is a provider of our own, with the role's model in it. */
const PI_PROVIDERS: Record<ProviderName, string> = { anthropic: 'anthropic', openai: 'openai', 'openai-chat': 'usher' };

function buildExtension(provider: ProviderName, model = ''): string {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const entry = { id: model, name: model, input: ['text'], cost, contextWindow: 128_000, maxTokens: 16_384 };
  const compat = { supportsDeveloperRole: false, supportsStore: false };
  const own = { api: 'openai-completions', models: [{ ...entry, reasoning: true, compat }] };
  return `export default function (pi) {
  pi.registerProvider(${JSON.stringify(PI_PROVIDERS[provider])}, {
    ...${JSON.stringify(provider === 'openai-chat' ? own : {})},
    baseUrl: process.env.USHER_RELAY_URL,
    apiKey: process.env.USHER_RELAY_KEY,
  });
${PI_WHOLE_RESULTS}
}
`;
}

export const piDriver: HarnessDriver = {
  program: { name: 'pi', package: '@earendil-works/pi-coding-agent' },
  conversations: 'sessions',

  buildSettings: ({ settings }, provider = 'anthropic') => ({
    'mcp.json': formatJsonFile({
      mcpServers: { usher: { command: 'usher', args: ['mcp'], ...PI_SERVER_KEYS } },
    }),
    // Keeping the provider's cache warm costs tokens while nobody is talking.
    'settings.json': formatJsonFile({
      defaultProvider: PI_PROVIDERS[provider],
      cacheWarming: 'off',
      quietStartup: true,
    }),
    'usher.js': buildExtension(provider, settings.model),
  }),

  invoke({ settings: { model, thinking }, hasShell }, places, relayed, isInterface) {
    const provider = relayed?.provider ?? 'anthropic';
    const level = thinking ?? (provider === 'openai-chat' ? 'off' : undefined);
    const args = [
      ...(isInterface ? [] : ['--mode', 'rpc']),
      ...['--offline', '--no-approve', '--no-skills', '--no-prompt-templates', '--no-context-files'],
      ...['--session-dir', `${places.config}/sessions`, '--continue'],
      ...['--system-prompt', `${places.bundle}/${PROMPT_FILE}`],
      ...['--no-extensions', '--extension', 'builtin:mcp', '--extension', `${places.config}/usher.js`],
      ...(hasShell ? [] : ['--no-builtin-tools']),
      ...(model ? ['--provider', PI_PROVIDERS[provider], '--model', model] : []),
      ...(level ? ['--thinking', level] : []),
    ];
    const env = {
      PI_CODING_AGENT_DIR: places.config,
      USHER_RELAY_URL: `${relayed?.url}${provider === 'anthropic' ? '' : '/v1'}`,
      USHER_RELAY_KEY: relayed?.key ?? '',
    };
    return { args, env };
  },

  createSession({ send, report }) {
    let last: { text: string; error?: string; kept?: true } = { text: '' };
    return {
      turn(message) {
        last = { text: '' };
        send({ type: 'prompt', message });
      },
      receive(line) {
        switch (toStringValue(line?.type)) {
          case 'response':
            if (!line?.success)
              report({ type: 'turn-end', text: '', error: toStringValue(line?.error) || 'pi refused it.' });
            return;
          case 'message_end': {
            const { role, content, stopReason, errorMessage } = line?.message ?? {};
            if (toStringValue(role) !== 'assistant') return;
            const hasFailed = ['error', 'aborted'].includes(toStringValue(stopReason));
            last = hasFailed
              ? { text: '', error: extractErrorMessage(errorMessage) || toStringValue(stopReason), kept: true }
              : { text: getContentText(content) };
            return report({ type: 'text', text: last.text });
          }
          case 'tool_execution_start':
            return report(createToolEvent(line?.toolName, line?.args));
          case 'tool_execution_end':
            if (line?.isError) report(createToolErrorEvent(line.toolName, getContentText(line.result?.content)));
            return;
          // `agent_end` comes before retries and compaction too.
          case 'agent_settled':
            return report({ type: 'turn-end', ...last });
        }
      },
    };
  },
};
