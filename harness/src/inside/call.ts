import type { Client } from '#bus/protocol/client.ts';
import { escapeControlCharacters } from '#bus/protocol/control-characters.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';

/** `usher call`, the same inside a sandbox and out. `-` takes the JSON from standard input. @returns the exit code */
export async function runCall(open: () => Promise<Client>, name: string, json = '{}'): Promise<number> {
  let args: unknown;
  try {
    args = JSON.parse(json === '-' ? await (await import('node:stream/consumers')).text(process.stdin) : json);
    if (typeof args !== 'object' || args === null || Array.isArray(args)) throw new Error('it is not an object');
  } catch (error) {
    console.error(
      escapeControlCharacters(
        `usher: give the arguments as a JSON object, such as '{"to":"human"}': ${getErrorMessage(error)}`,
      ),
    );
    return 2;
  }
  const client = await open();
  try {
    process.stdout.write(`${escapeControlCharacters(JSON.stringify(await client.request(name, args)))}\n`);
    return 0;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    process.stderr.write(`${escapeControlCharacters(JSON.stringify(error))}\n`);
    return 3;
  } finally {
    client.close();
  }
}
