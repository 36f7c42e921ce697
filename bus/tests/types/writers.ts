// Only compiled, by handler-types.test.ts. Each marked line must be a type error.
import type { Context } from '../../src/broker/context.ts';
import type { DecisionKind } from '../../src/broker/decision-kind.ts';
import { deliverMessage } from '../../src/features/mail/inbox.ts';
import { logRoomEvent, type Room } from '../../src/features/rooms/room.ts';
import '../../src/features/call-table.ts';

declare const ctx: Context;
declare const room: Room;

ctx.log({ type: 'thread.new', facts: { address: 'writer:1' } });
// @ts-expect-error The type is undeclared.
ctx.log({ type: 'thread.old' });
// @ts-expect-error The required facts are missing.
ctx.log({ type: 'thread.new' });
// @ts-expect-error `address` is a string.
ctx.log({ type: 'thread.new', facts: { address: 1 } });
// @ts-expect-error The type has no field `handle`.
ctx.log({ type: 'thread.new', facts: { address: 'writer:1', handle: 'h' } });
// @ts-expect-error The type has no fields.
ctx.log({ type: 'team.halt', facts: { address: 'writer:1' } });

logRoomEvent(ctx, room, { type: 'join', facts: { member: 'writer', role: 'member' } });
// @ts-expect-error `role` is missing.
logRoomEvent(ctx, room, { type: 'join', facts: { member: 'writer' } });

deliverMessage(ctx, 'team/writer', { text: '', facts: { task: 't-1' } });
// @ts-expect-error A message about a job also has its project, commit and state.
deliverMessage(ctx, 'team/writer', { text: '', facts: { job: 'j-1' } });

export const declaredKind: DecisionKind<{ turns: number }> = { name: 'pause', summarize: () => '' };
// @ts-expect-error The kind is undeclared.
export const undeclaredKind: DecisionKind<{ turns: number }> = { name: 'resume', summarize: () => '' };
// @ts-expect-error The kind is declared with another subject.
export const mismatchedKind: DecisionKind<{ turns: number }> = { name: 'land', summarize: () => '' };
