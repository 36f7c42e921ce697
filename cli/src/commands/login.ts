import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { isSubscription, isWellFormed, LoginStore, VENDORS, type Vendor } from '#harness/launch/credentials.ts';
import { requireHumanHome, tryConnect } from '../session/session.ts';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import { readText } from '../terminal/input.ts';
import { printLine, printNotice, printResult, writeParts } from '../terminal/output.ts';

/** Prompts with echo off. A key is never an argument, which other users and the shell history could read. */
async function promptForKey(): Promise<string> {
  const terminal = createInterface({ input: process.stdin, terminal: true });
  writeParts(process.stderr, ['Paste an API key, or a token from `claude setup-token` (it is not shown): ']);
  const closed = new Promise<string>((resolve) => terminal.on('close', () => resolve('')));
  const key = await Promise.race([terminal.question('').catch(() => ''), closed]);
  terminal.close();
  printNotice();
  return key;
}

function detectVendor(secret: string): Vendor | undefined {
  if (secret.startsWith('sk-ant-')) return 'anthropic';
  return secret.startsWith('sk-') && !secret.startsWith('sk-or-') ? 'openai' : undefined;
}

export async function storeLogin(command: Command, requestedVendor: Vendor | undefined): Promise<void> {
  const home = requireHumanHome();
  const secret = (process.stdin.isTTY ? await promptForKey() : await readText('-')).trim();
  if (!isWellFormed(secret) || secret.length >= LAUNCH_LIMITS.credential) {
    throw new CliError(
      'That is not a key, and nothing was stored. Give only the key, on one line.',
      EXIT_CODES.misused,
    );
  }
  const provider = requestedVendor ?? detectVendor(secret);
  if (!provider) throw new CliError(`Say whose key this is: \`usher login ${VENDORS.join('|')}\`.`, EXIT_CODES.misused);
  if (provider !== 'anthropic' && detectVendor(secret) === 'anthropic') {
    throw new CliError(
      "That key is Anthropic's, and nothing was stored. Use `usher login anthropic`.",
      EXIT_CODES.misused,
    );
  }
  const logins = new LoginStore(home.path);
  logins.save(provider, secret);

  const control = await tryConnect(home.getSocketPath('control'));
  await control?.call('login.reload').finally(() => control.close());
  const kind = isSubscription(secret) ? 'subscription token' : 'key';
  printResult(command, { provider, kind, file: logins.path(provider) }, ({ file }) => {
    printLine(`Stored the ${provider} ${kind} in ${file}, which only you can read. New runs use it.`);
    printLine('A key in the environment of `usher up` goes before it. `usher status` shows which is in use.');
  });
}

export function removeLogin(command: Command, requestedVendor: Vendor | undefined): void {
  const logins = new LoginStore(requireHumanHome().path);
  const removed = (requestedVendor ? [requestedVendor] : VENDORS).filter((vendor) => logins.remove(vendor));
  const message = `Removed the credential for ${removed.join(' and ')}. A run that is under way keeps it until it stops.`;
  printResult(command, { removed }, () => printLine(removed.length > 0 ? message : 'No credential was stored.'));
}
