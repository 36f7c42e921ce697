// The `usher` that is on the PATH in a sandbox.
import { parseArgs } from 'node:util';
import { connect } from '#bus/protocol/client.ts';
import { escapeControlCharacters } from '#bus/protocol/control-characters.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { startHeartbeat } from '#bus/protocol/heartbeat.ts';
import { VERSION } from '#bus/protocol/version.ts';
import { runCall } from './call.ts';

const USAGE = `Usage, for an agent:
  usher call CALL [JSON]   make a call, and print its result as JSON; - reads JSON from standard input
  usher mcp                serve this role's tools over MCP, on standard input and output
Both use the socket in USHER_SOCKET, or the one after --socket. \`usher call session.describe\` lists the tools.
The other commands are the human's, and are not here.`;

const options = {
  socket: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'V' },
} as const;

function reportUsageError(explanation: string): number {
  console.error(escapeControlCharacters(`usher: ${explanation}\n${USAGE}`));
  return 2;
}

/** @returns the exit code */
async function main(): Promise<number> {
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [command, name, json, extra] = positionals;
  if (values.help || values.version) {
    console.log(values.help ? USAGE : VERSION);
    return 0;
  }
  if (command === 'call' && name && !extra)
    return runCall(async () => startHeartbeat(await connect(values.socket)), name, json);
  if (command === 'mcp' && !name) return (await import('./bridge.ts')).runBridge(values.socket);
  return reportUsageError(command ? `an agent cannot run \`usher ${positionals.join(' ')}\`.` : 'give a command.');
}

process.exitCode = await main().catch((error) => {
  if (String(error?.code).startsWith('ERR_PARSE_ARGS')) return reportUsageError(getErrorMessage(error));
  console.error(
    escapeControlCharacters(`usher: ${getErrorMessage(error)}${error instanceof Refusal ? ` (${error.code})` : ''}`),
  );
  return error instanceof Refusal ? 3 : 1;
});
