import { PROMPT_FILE } from '../bundle/file-names.ts';
import {
  createToolErrorEvent,
  createToolEvent,
  formatJsonFile,
  getContentText,
  type HarnessDriver,
  type Json,
  listOf,
  toStringValue,
} from './driver.ts';

const SHELL_TOOLS = ['Bash', 'Read', 'Edit', 'Write', 'Glob', 'Grep'];

const SWITCHES = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  DISABLE_AUTOUPDATER: '1',
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1',
  // A task that ends in the background would start a turn of its own.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
  ENABLE_CLAUDEAI_MCP_SERVERS: 'false',
  // The role's tools are all offered, and from the first call.
  ENABLE_TOOL_SEARCH: 'false',
  MCP_CONNECTION_NONBLOCKING: 'false',
  // No reply of usher's has more tokens than bytes.
  MAX_MCP_OUTPUT_TOKENS: '40000',
  // usher retries a failed turn itself, and tells the human why.
  CLAUDE_CODE_MAX_RETRIES: '4',
};

/** In the interface, `--continue` overlooks headless conversations and fails without one. The host may not look. */
const RESUME_LAST = `
last=$(ls -t "$CLAUDE_CONFIG_DIR"/projects/*/*.jsonl 2>/dev/null | head -n 1)
if grep -qs '"type":"user"' "$last"; then exec "$@" --resume "$(basename "$last" .jsonl)"; else exec "$@"; fi`;

export const claudeCodeDriver: HarnessDriver = {
  program: { name: 'claude', package: '@anthropic-ai/claude-code' },
  conversations: 'projects',
  // Only the harness knows which model an alias such as `haiku` means, and what to ask of it.
  fallsBackItself: true,

  buildSettings: () => ({ 'mcp.json': formatJsonFile({ mcpServers: { usher: { command: 'usher', args: ['mcp'] } } }) }),

  // These answer the questions of a first start.
  runFiles: ({ workspace }, { key }) => ({
    '.claude.json': formatJsonFile({
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: [key.slice(-20)], rejected: [] },
      projects: { [workspace]: { hasTrustDialogAccepted: true } },
    }),
  }),

  invoke({ settings: { model, fallback, thinking }, hasShell, hasProviderSearch }, places, relayed, isInterface) {
    const tools = [...(hasShell ? SHELL_TOOLS : []), ...(hasProviderSearch ? ['WebSearch'] : [])];
    const headless = ['--print', '--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'];
    const args = [
      ...(isInterface ? [] : [...headless, '--disable-slash-commands', '--allow-account-switch', '--continue']),
      // With a snapshot, a resumed conversation would keep the prompt of the role as it once was.
      ...['--system-prompt-file', `${places.bundle}/${PROMPT_FILE}`, '--system-prompt-snapshot', 'off'],
      ...['--mcp-config', `${places.config}/mcp.json`, '--strict-mcp-config', '--setting-sources', ''],
      ...['--tools', tools.join(), '--allowedTools', ['mcp__usher', ...tools].join(), '--permission-mode', 'dontAsk'],
      ...(model ? ['--model', model] : []),
      ...(fallback ? ['--fallback-model', fallback] : []),
      ...(thinking && thinking !== 'off' ? ['--effort', thinking] : []),
    ];
    const env = {
      ...SWITCHES,
      CLAUDE_CONFIG_DIR: places.config,
      ANTHROPIC_BASE_URL: relayed?.url ?? '',
      [relayed?.isSubscription ? 'CLAUDE_CODE_OAUTH_TOKEN' : 'ANTHROPIC_API_KEY']: relayed?.key ?? '',
      ...(thinking === 'off' && { MAX_THINKING_TOKENS: '0' }),
      // Otherwise `@path` in anybody's mail would put that file in front of the model.
      ...(!isInterface && { CLAUDE_CODE_DISABLE_FILE_MENTIONS: '1', CLAUDE_CODE_DISABLE_ATTACHMENTS: '1' }),
    };
    return { args, env, ...(isInterface && { through: ['/bin/sh', '-c', RESUME_LAST, 'usher'] }) };
  },

  createSession({ send, report }) {
    const toolNames = new Map<string, Json>();
    let kept = false;

    function readBlock(block: Json, isModels: boolean): void {
      const type = toStringValue(block?.type);
      if (type === 'text' && isModels) report({ type: 'text', text: toStringValue(block?.text) });
      if (type === 'tool_use') {
        toolNames.set(toStringValue(block?.id), block?.name);
        report(createToolEvent(block?.name, block?.input));
      }
      if (type === 'tool_result' && block?.is_error) {
        report(createToolErrorEvent(toolNames.get(toStringValue(block.tool_use_id)), getContentText(block.content)));
      }
    }

    return {
      turn(text) {
        kept = false;
        send({ type: 'user', message: { role: 'user', content: text } });
      },
      receive(line) {
        const type = toStringValue(line?.type);
        kept ||= type === 'assistant';
        // The harness words its own errors as messages of the model's. The result repeats them.
        if (type === 'user' || (type === 'assistant' && !line?.error)) {
          for (const block of listOf(line?.message?.content)) readBlock(block, type === 'assistant');
        }
        if (type === 'system' && toStringValue(line?.subtype) === 'model_fallback') {
          report({
            type: 'notice',
            text: toStringValue(line?.content) || 'The fallback model takes over for this turn.',
          });
        }
        if (type !== 'result') return;
        toolNames.clear();
        const text = toStringValue(line?.result);
        const error = text || listOf(line?.errors).map(toStringValue).join(' ') || toStringValue(line?.subtype);
        report(line?.is_error ? { type: 'turn-end', text: '', error, kept } : { type: 'turn-end', text });
      },
    };
  },
};
