// The output and tool calls of runs, for the human. Stored outside the log because a harness's output is unbounded and
// must be trimmed, and because no authorization or obligation depends on it.
import { type Context, createCaller } from '../../broker/context.ts';
import { chargeStorage, isStorageQuotaSpent } from '../../broker/storage-quota.ts';
import type { RunEvent } from '../../ports/launcher.ts';
import { redactMintedCodes } from '../../protocol/join-code.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { RUN_LIMITS } from '../../protocol/limits/runs.ts';
import type { AgentRuntime } from './run-registry.ts';

type TranscriptPayload =
  | Exclude<RunEvent, { type: 'exit' }>
  | { type: 'start'; harness: string }
  | { type: 'mail'; seq: number; from: string; text: string }
  | { type: 'end'; reason: string; failed: boolean };

export type TranscriptEvent = TranscriptPayload & { id: number; at: string; address: string };

const TRIM_EVERY = 200;
/** The events that a harness reports, as opposed to those that usher adds. */
const HARNESS_EVENT_TYPES = new Set<TranscriptPayload['type']>(['text', 'tool', 'refusal', 'usage', 'turn-end']);
/** The fields of those events that hold the agent's own text. */
const TEXT_FIELDS = new Set(['text', 'args', 'message', 'error']);
const NOT_STORED = '[not stored: the role has reached its stored_mb_per_day]';
/** The maximum length of any other field, such as a tool's name, once the storage quota is reached. */
const NAME_LENGTH = 64;

export function getTranscriptTopic(team: string): string {
  return `transcript ${team}`;
}

export function appendTranscript(ctx: Context, agent: AgentRuntime, payload: TranscriptPayload): void {
  const { store, caller, broker, now } = ctx;
  const author = ctx.impersonateCaller(createCaller(caller.team, 'agent', agent.address));
  const isReported = HARNESS_EVENT_TYPES.has(payload.type);
  const isOverQuota = isReported && isStorageQuotaSpent(author);
  // A preview accepts a code with spaces anywhere, which `redactMintedCodes` would not find.
  const isPreview = payload.type === 'tool' && /^room[._]preview$/.test(payload.tool);
  const json = JSON.stringify(isPreview ? { ...payload, args: '{"code":"USH-…"}' } : payload, (field, value) => {
    if (typeof value !== 'string' || value === '') return value;
    if (isOverQuota && TEXT_FIELDS.has(field)) return NOT_STORED;
    return redactMintedCodes(broker.secrets.redact(value)).slice(0, isOverQuota ? NAME_LENGTH : LIMITS.text);
  });
  if (isReported) chargeStorage(author, json);
  store.run(
    'INSERT INTO run_events (id, team, address, at, event) VALUES (NULL, ?, ?, ?, ?)',
    caller.team,
    agent.address,
    now,
    json,
  );
  store.announce(getTranscriptTopic(caller.team));
  agent.eventsUntilTrim--;
  if (agent.eventsUntilTrim > 0) return;
  agent.eventsUntilTrim = TRIM_EVERY;
  const trimUpToId = getIdBeforeLast({ store, caller }, agent.address, RUN_LIMITS.events);
  store.run(
    'DELETE FROM run_events WHERE team = ? AND address = ? AND id <= ?',
    caller.team,
    agent.address,
    trimUpToId,
  );
}

/** Returns the cursor that precedes the last `count` events of `address`. */
export function getIdBeforeLast({ store, caller }: Pick<Context, 'store' | 'caller'>, address: string, count: number) {
  const sql = 'SELECT id FROM run_events WHERE team = ? AND address = ? ORDER BY id DESC LIMIT 1 OFFSET ?';
  return store.get<{ id: number }>(sql, caller.team, address, count)?.id ?? 0;
}

export function getLastTranscriptId({ store }: Context): number {
  return store.get<{ id: number | null }>('SELECT max(id) AS id FROM run_events')?.id ?? 0;
}

/** Iterates the events of `addresses` after the cursor `after`, in order. */
export function* readTranscript(
  { store, caller }: Context,
  addresses: string[],
  after: number,
): Iterable<TranscriptEvent> {
  const rows = store.iterate<{ id: number; at: number; address: string; event: string }>(
    'SELECT * FROM run_events WHERE team = ? AND address IN (SELECT value FROM json_each(?)) AND id > ? ORDER BY id LIMIT ?',
    caller.team,
    JSON.stringify(addresses),
    after,
    LIMITS.page + 1,
  );
  for (const { id, at, address, event } of rows) {
    yield { id, at: new Date(at).toISOString(), address, ...JSON.parse(event) };
  }
}
