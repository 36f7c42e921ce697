// The fields of each log type. `ctx.log` is checked against them, and the event types of `usher/client` derive from them.
import type { ErrorCode } from './errors.ts';
import type { MailFacts, MessageClass } from './message-facts.ts';
import type { ReasonName } from './reasons.ts';
import type { DecisionState, TaskState } from './states.ts';

/** The fields of a log type that has none of its own. */
type NoFacts = { readonly [NO_FACTS]?: never };
declare const NO_FACTS: unique symbol;

type CommitFacts = { project: string; commit: string };
type BranchFacts = CommitFacts & { task?: string; was?: string };
type GateFacts = CommitFacts & { job?: string; gate: string; code: number | null; seconds: number; timed_out?: true };
type LandingFacts = CommitFacts & { job: string; task?: string; decision?: string };
type TaskFacts = { state: TaskState; assignee?: string; depends_on?: string[] };
type SurfaceFacts = { rev: number; approved_by?: string };
type TaskAction = 'claim' | 'release' | 'block' | 'finish' | 'cancel' | 'reopen' | 'assign' | 'depend' | 'note';

/** The number of ballots by choice. `absent` counts the voters who lost their seat before they voted. */
export type Tally = Record<'approve' | 'reject' | 'abstain' | 'absent' | 'waiting', number>;

/** By the `type` of a room's event. In the log the type has the prefix `room.`, and the facts also have `room`. */
export interface RoomFacts extends Record<'join' | 'leave' | 'remove' | 'unseat' | 'lapse', { member: string }> {
  open: NoFacts;
  close: NoFacts;
  join: { member: string; role: string };
  invite: { role: string; uses?: number; expires: string | null };
  revoke: { roles: string[] };
  consent: { accepts: string[] };
  message: { to?: string[] };
  question: { question: string; class: 'REQUEST' };
  answer: { question: string };
  request: { decision: string; class: 'REQUEST'; to: string[]; approved_by: string };
  response: { decision: string; class: 'RESULT'; to: string[] };
  proposal: { decision: string };
  'surface.write': SurfaceFacts;
  'surface.remove': SurfaceFacts;
  'vote.open': { decision: string; class: 'DECISION'; rule: string; voters: number; needed: number };
  'vote.cast': { decision: string; choice: 'approve' | 'reject' | 'abstain' };
  'vote.close': { decision: string; state: DecisionState } & Tally;
}

type RoomLogFacts = { [Type in keyof RoomFacts as `room.${Type}`]: RoomFacts[Type] & { room: string } };

/** By the `type` of a log row. Every reader of the trail sees these fields, so none may hold free text. */
export interface LogFacts
  extends RoomLogFacts,
    Record<`task.${TaskAction}`, TaskFacts>,
    Record<`decision.${Exclude<DecisionState, 'pending'>}`, { decision: string; digest: string }> {
  message: { to: string; class: MessageClass } & MailFacts;
  record: { record_kind: 'evidence' | 'finding' };
  /** It also has the values of its `reason`. */
  refusal: { call?: string; code: ErrorCode; verb?: string; reason?: ReasonName; handle?: string };
  'refusal.summary': { counts: Record<string, number> };

  'team.up': { roles: number; projects: number };
  'team.down': { reason?: 'daemon-restart' };
  'team.halt': NoFacts;
  'team.resume': NoFacts;
  'store.restore': { backup_seq: number };
  /** Its text lists the pruned rows, as offsets from `first_seq`. */
  'log.prune': { first_seq: number; rows: number; digest: string };
  'workspace.prune': { address: string; bytes: number; discarded: boolean };

  'handle.new': { handle: string; handle_kind: string; address: string };
  'handle.revoke': { handle: string; address: string };
  'role.claim': { handle: string };
  'role.release': { handle: string };
  'thread.new': { address: string };

  'run.start': { harness: string; handle: string };
  'run.end': { failed: boolean };
  'run.stop': { address: string; dropped: number };
  'run.forget': { address: string };
  'turn.start': { messages: number };
  'turn.end': NoFacts;

  'decision.raise': { decision: string; decision_kind: string };
  'decision.note': NoFacts;
  'notify.sent': NoFacts;
  'notify.failed': NoFacts;

  'task.create': TaskFacts & { project?: string; requirement?: string };
  /** `because` is the dependency whose state changed. */
  'task.open': { state: TaskState; because: string };
  'task.waiting': { state: TaskState; because: string };

  'room.preview': { room: string; role: string };
  'room.wrong_code': NoFacts;

  'repo.setup': { project: string; address: string; code: number | null };
  'repo.push': BranchFacts;
  'repo.delete': BranchFacts;
  'repo.discard': CommitFacts;
  'repo.save.begin': CommitFacts;
  'repo.save.done': CommitFacts;
  'repo.save.failed': CommitFacts;
  'gate.passed': GateFacts;
  'gate.failed': GateFacts;
  'land.begin': LandingFacts;
  'land.done': LandingFacts & { branch: string | null; base: string | null };
  'land.failed': LandingFacts & { code: ErrorCode; reason?: ReasonName };

  'library.accept': { project: string };
  'web.fetch': NoFacts;
  'web.redirect': NoFacts;
  'web.search': NoFacts;
}

/** A `type` of `Declared` with its `facts`, which may be omitted if that type has no required field. */
export type TypedFacts<Declared> = {
  [Type in keyof Declared]: { type: Type } & (Record<never, never> extends Declared[Type]
    ? { facts?: Declared[Type] }
    : { facts: Declared[Type] });
}[keyof Declared];
