// What each harness must be told so that a tool call isn't cut off, and its result reaches the model whole.
import { formatJsonFile } from './driver.ts';

/** A push or a fetch can take minutes. */
export const TOOL_SECONDS = 900;

/** Codex takes a token for four bytes, so this is well above any reply of usher's, even once it is quoted. */
export const CODEX_RESULT_TOKENS = 20_000;

export const PI_SERVER_KEYS = { exposure: 'direct', timeout: TOOL_SECONDS };

/** Lines for the body of a pi extension. */
export const PI_WHOLE_RESULTS = `  // pi takes the middle out of a result above 20 KB. usher's replies are pages already, and must arrive whole.
  pi.on('tool_result', ({ details, structuredContent }) =>
    details?.server === 'usher' && details.fullOutputPath ? { content: structuredContent.content } : undefined,
  );`;

export interface Paste {
  /** Which harness, and which of its files. */
  into: string;
  text: string;
}

/** What to paste into a harness that the user runs themselves, given the command that starts the bridge. */
export function ownSessionSettings(server: { command: string; args: string[]; env: Record<string, string> }): Paste[] {
  const quote = JSON.stringify;
  const variables = Object.entries(server.env).map(([name, value]) => `${name} = ${quote(value)}`);
  const table = `[mcp_servers.usher]
command = ${quote(server.command)}
args = ${quote(server.args)}
env = { ${variables.join(', ')} }
tool_timeout_sec = ${TOOL_SECONDS}
`;
  return [
    {
      into: 'Claude Code, in .mcp.json, and most other MCP clients',
      text: formatJsonFile({ mcpServers: { usher: server } }),
    },
    { into: 'Codex, at the top of ~/.codex/config.toml', text: `tool_output_token_limit = ${CODEX_RESULT_TOKENS}\n` },
    { into: 'Codex, at the end of that file', text: table },
    {
      into: 'pi, in ~/.pi/agent/mcp.json',
      text: formatJsonFile({ mcpServers: { usher: { ...server, ...PI_SERVER_KEYS } } }),
    },
    {
      into: 'pi, as ~/.pi/agent/extensions/usher.js',
      text: `export default function (pi) {\n${PI_WHOLE_RESULTS}\n}\n`,
    },
  ];
}
