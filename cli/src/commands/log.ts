import { once } from 'node:events';
import type { Command } from 'commander';
import type { TrailEvent } from '#bus/features/trail/calls.ts';
import type { Args, Client } from '#bus/protocol/client.ts';
import { KiB, LIMITS } from '#bus/protocol/limits/core.ts';
import { requireHumanHome, withHumanClient } from '../session/session.ts';
import { EXIT_CODES } from '../terminal/cli-error.ts';
import { parseWholeNumber } from '../terminal/input.ts';
import { applyStyle, isJsonRequested, printLine, printResult, writeParts } from '../terminal/output.ts';
import { printEvent } from '../views/log-event.ts';
import type { CommandFamily } from './command-family.ts';

const DEFAULT_EVENT_COUNT = 50;
/** Event types that every run logs. They are hidden by default, because they would outnumber the rest. */
const ROUTINE_TYPES = /^(handle\.(new|revoke)|role\.(claim|release)|turn\.(start|end))$/;
/** How many rows to scan for each row requested. */
const SCAN_FACTOR = 20;
const JSON_CHUNK_SIZE = 64 * KiB;

/** Paginates through the trail. If `query.wait` is set, long-polls indefinitely. */
export async function* readTrail(client: Client, query: Args<'trail.read'>): AsyncIterable<TrailEvent> {
  let { after } = query;
  for (;;) {
    const { events, next, more } = await client.call('trail.read', { ...query, after });
    yield* events;
    if (!more && !query.wait) return;
    after = next;
  }
}

/** Reads the trail without `ROUTINE_TYPES`, which also don't count towards `query.last`. */
async function* readNonRoutineEvents(client: Client, query: Args<'trail.read'>): AsyncIterable<TrailEvent> {
  let { after, last } = query;
  if (after === undefined && last) {
    const seqs: number[] = [];
    for await (const { seq, type } of readTrail(client, { last: last * SCAN_FACTOR }))
      if (!ROUTINE_TYPES.test(type)) seqs.push(seq);
    if (seqs.length > 0) after = (seqs.at(-last) ?? (seqs[0] as number)) - 1;
  }
  for await (const event of readTrail(client, { ...query, after })) if (!ROUTINE_TYPES.test(event.type)) yield event;
}

/** Applies backpressure, so that output for a slow reader doesn't accumulate in memory. */
const waitForDrain = () => process.stdout.writableNeedDrain && once(process.stdout, 'drain');

/** Prints `events` as text, or streams them as one JSON value. */
export async function showEvents(command: Command, events: AsyncIterable<TrailEvent>): Promise<void> {
  const asJson = isJsonRequested(command);
  let count = 0;
  let json = '{"events":[';
  for await (const event of events) {
    if (asJson) json += `${count > 0 ? ',' : ''}${JSON.stringify(event)}`;
    else printEvent(event);
    count++;
    if (json.length > JSON_CHUNK_SIZE) {
      writeParts(process.stdout, [json]);
      json = '';
    }
    await waitForDrain();
  }
  if (asJson) printLine(json, ']}');
}

export const logCommands: CommandFamily = {
  register(program) {
    const log = program
      .command('log')
      .description('show what has happened: mail, refusals and changes')
      .meta({
        group: 'Stay in control',
        order: 30,
        examples: ['usher log', 'usher log --type refusal --from bean', 'usher log --follow'],
        suggestFor: ['audit'],
      })
      .option('--type <type>', 'only this type or family, such as message, refusal or handle')
      .option('--from <address>', 'only what this address did')
      .option('--to <address>', 'only mail for this address')
      .option('--about <id>', 'only what concerns this task, decision, job or commit')
      .option('--after <seq>', 'start after this row', parseWholeNumber)
      .option(
        '-n, --last <count>',
        `start this many rows from the end (default: ${DEFAULT_EVENT_COUNT}; with --json, all)`,
        parseWholeNumber,
      )
      .option('--all', 'every row from the first, with the routine ones about handles, claims and turns')
      .option('--follow', 'keep printing new rows; with --json, one value per line')
      .action(({ type, from, to, about, after, last, all, follow }, command: Command) =>
        withHumanClient(command, async (client) => {
          const defaultLast = all || (isJsonRequested(command) && !follow) ? undefined : DEFAULT_EVENT_COUNT;
          const query = { type, from, to, about, after, last: last ?? defaultLast, wait: follow && LIMITS.wait };
          const includesRoutine = all || isJsonRequested(command) || (type ?? from ?? to ?? about) !== undefined;
          const events = (includesRoutine ? readTrail : readNonRoutineEvents)(client, query);
          if (!(follow && isJsonRequested(command))) return showEvents(command, events);
          for await (const event of events) {
            printLine(JSON.stringify(event));
            await waitForDrain();
          }
        }),
      );

    log
      .command('verify')
      .description('check that no row of the log was edited or removed')
      .meta({ examples: ['usher log verify'], progressLabel: 'Reading the log' })
      .action(async (_, command: Command) => {
        const { checkEnd, checkPages, readDatabase } = await import('#bus/store/open.ts');
        const { verifyChain } = await import('#bus/store/verify.ts');
        const db = readDatabase(requireHumanHome().store);
        checkPages(checkEnd(db));
        const verdict = verifyChain(db);
        const ok = verdict.problems.length === 0;
        printResult(command, { ok, ...verdict }, ({ rows, pruned, tip, problems }) => {
          for (const { message } of problems) printLine(applyStyle('red', message));
          if (ok)
            printLine(`All ${rows} rows are as they were written. The last is #${tip.seq}, with the hash ${tip.hash}.`);
          if (ok && pruned > 0) printLine(`The exception is the texts of ${pruned} rows, which were pruned.`);
        });
        if (!ok) process.exitCode = EXIT_CODES.failed;
      });
  },
};
