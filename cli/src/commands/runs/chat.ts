import { clearLine, createInterface, cursorTo } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Message } from '#bus/features/mail/inbox.ts';
import type { Client } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { applyStyle, isJsonRequested, printLine, printNotice, printQuoted } from '../../terminal/output.ts';
import { printMessage } from '../../views/message.ts';
import { ChatSession, type ChatUpdate, findBlockingReason } from './chat-session.ts';

/** Lines that arrive within this interval are treated as one pasted message. */
const PASTE_WINDOW_MS = 30;

/** Sends `question`, and returns when every agent that it triggered has finished. Only answers go to stdout. */
export async function askOnce(command: Command, client: Client, address: string, question: string): Promise<void> {
  const { quiet, timeout } = command.opts();
  const session = await ChatSession.open(client, address, quiet || isJsonRequested(command));
  const seq = await session.sendMessage(question);
  const timeouts =
    timeout === undefined ? [] : [sleep(Math.min(timeout * 1000, 2 ** 31 - 1), undefined, { ref: false })];
  const messages: Message[] = [];
  const shownSeqs = new Set<number>();
  let explanation: string | undefined;
  let isDone = false;
  while (!isDone && !explanation) {
    const update = await Promise.race([session.waitForUpdate(), ...timeouts]);
    if (!update) {
      explanation = `${address} has not finished after ${timeout} s.`;
      break;
    }
    session.applyUpdate(update);
    const answers = update.messages.filter(({ is_answer }) => is_answer).map(({ message }) => message);
    for (const message of answers) {
      const previous = messages.at(-1);
      if (previous && isNextPart(previous, message))
        Object.assign(previous, { seq: message.seq, text: previous.text + message.text });
      else messages.push({ ...message });
      shownSeqs.add(message.seq);
    }
    if (!update.more && !isJsonRequested(command))
      for (const message of messages.splice(0)) printAnswer(message, address);
    explanation = findBlockingReason(update);
    isDone = !update.more && (session.isHeld ? shownSeqs.size > 0 : update.busy.length === 0);
  }
  const answer = messages.findLast(({ from }) => from === address)?.text ?? null;
  if (isJsonRequested(command) && (!explanation || messages.length > 0))
    printLine(JSON.stringify({ seq, answer, messages }));
  if (explanation)
    throw new CliError(`${explanation}\nThe question is kept, and its answer will come to \`usher inbox\`.`);
  await session.acknowledge(shownSeqs);
}

/** A long final response is split into messages with consecutive seqs. */
function isNextPart(previous: Message, message: Message): boolean {
  return Boolean(previous.last_words && message.last_words) && message.seq === previous.seq + 1;
}

function printAnswer(message: Message, address: string): void {
  if (message.kind === 'usher') printNotice(applyStyle('dim', message.text));
  else if (message.from === address) printLine(message.text);
  else printMessage(message);
}

/** Runs an interactive chat. The human can type while the agent works, and mail is printed as it arrives. */
export async function runInteractiveChat(client: Client, address: string, { quiet = false }): Promise<void> {
  const session = await ChatSession.open(client, address, quiet);
  printNotice(
    applyStyle('dim', `Talking with ${address}. Ctrl-C stops its work, and Ctrl-D leaves it to go on without you.`),
  );
  const terminal = createInterface({ input: process.stdin, output: process.stderr, prompt: '> ' });
  const shownSeqs = new Set<number>();
  let busy: ChatUpdate['busy'] = [];
  let pendingLines: string[] = [];
  let isOpen = true;
  let interrupt = () => {};

  const printError = (error: unknown) => printNotice(applyStyle('red', 'usher: '), getErrorMessage(error));
  terminal.on('line', (line) => {
    pendingLines.push(line);
    if (pendingLines.length === 1) setTimeout(() => interrupt(), PASTE_WINDOW_MS);
  });
  terminal.on('close', () => {
    isOpen = false;
    interrupt();
  });
  terminal.on('SIGINT', () => {
    const working = busy.filter(({ stuck, state }) => !stuck && state !== 'held' && state !== 'waiting');
    if (working.length === 0) terminal.close();
    for (const { address } of working) client.call('run.stop', { address }).catch(printError);
  });

  try {
    while (isOpen || pendingLines.length > 0) {
      const text = pendingLines.join('\n');
      pendingLines = [];
      if (text.trim()) await session.sendMessage(text).catch(printError);
      if (!isOpen || pendingLines.length > 0) continue;
      terminal.setPrompt(busy.some(({ stuck }) => !stuck) ? '… ' : '> ');
      terminal.prompt(true);
      const update = await new Promise<ChatUpdate | undefined>((resolve, reject) => {
        interrupt = () => resolve(undefined);
        session.waitForUpdate().then(resolve, reject);
      });
      cursorTo(process.stderr, 0);
      clearLine(process.stderr, 0);
      if (!update) continue;
      session.applyUpdate(update);
      for (const { message } of update.messages) {
        shownSeqs.add(message.seq);
        if (message.from !== address) printMessage(message);
        else {
          printLine(applyStyle('bold', address));
          printQuoted(message.text);
        }
      }
      const explanation = findBlockingReason(update);
      if (explanation && JSON.stringify(busy) !== JSON.stringify(update.busy))
        printNotice(applyStyle('yellow', explanation));
      busy = update.busy;
    }
    await session.acknowledge(shownSeqs);
  } finally {
    terminal.close();
  }
}
