import * as z from 'zod';
import { cursorArg, textArg, waitArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { longPoll } from '../../broker/effects.ts';
import { Refusal } from '../../protocol/errors.ts';
import { takePage } from '../../protocol/pagination.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { deliverMessage, runBeforeMessageHooks } from '../mail/index.ts';
import {
  checkOpen,
  checkRoomsUnrestricted,
  checkTextRateLimit,
  READ_ONLY_ROOM_CALL,
  ROOM_CALL,
  requireSeat,
  requireVisibleRoom,
  reserveAudience,
  WITH_GUESTS,
} from './access.ts';
import { EVENT_COLUMNS, type EventRow, toRoomEvent } from './events.ts';
import { selectReplyClass } from './guests.ts';
import { findSeat, getQuestionStream, logRoomEvent, type Room } from './room.ts';

function requirePublicRoom(ctx: Context, requested: string): Room {
  const room = requireVisibleRoom(ctx, requested);
  if (room.manifest.public) return room;
  throw new Refusal('not-permitted', `Room ${room.id} is not public, so it takes no questions. Join it with a code.`);
}

export const askRoomCall = defineCall({
  name: 'room.ask',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_ask',
  description: 'Asks a public room a question, from outside. The answer comes as mail, and to room_questions.',
  args: z.strictObject({ room: wordArg, text: textArg }),
  guard(ctx, { room: requested }) {
    const room = requirePublicRoom(ctx, requested);
    checkOpen(ctx, room);
    if (!findSeat(ctx.store, room, ctx.caller.who)) checkRoomsUnrestricted(ctx);
    return room;
  },
  *run(ctx, { text: body }, room) {
    const { store, caller } = ctx;
    const meter = checkTextRateLimit(ctx, room);
    const question = ctx.broker.createId('q');
    const audience = reserveAudience(ctx, room, findSeat(store, room, caller.who));
    const facts = { question, class: 'REQUEST' } as const;
    logRoomEvent(ctx, room, {
      type: 'question',
      stream: getQuestionStream(room),
      audience,
      ref: question,
      meter,
      facts,
      body,
    });
    store.run(
      'INSERT INTO room_questions (id, room, asker, answer) VALUES (?, ?, ?, NULL)',
      question,
      room.id,
      caller.who,
    );
    return { question };
  },
});

export const answerQuestionCall = defineCall({
  name: 'room.answer',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_answer',
  description: "Answers an outsider's question, once.",
  args: z.strictObject({ room: wordArg, question: wordArg, text: textArg }),
  guard(ctx, { room: requested, question }) {
    const membership = requireSeat(ctx, requested, 'answer');
    const sql = 'SELECT asker, answer FROM room_questions WHERE id = ? AND room = ?';
    const row = ctx.store.get<{ asker: string; answer: number | null }>(sql, question, membership.room.id);
    if (!row)
      throw new Refusal('not-found', `This room has no question ${quoteValue(question)}. Read it to find the id.`);
    if (row.answer !== null)
      throw new Refusal('conflict', `Question ${question} has its answer, in event ${row.answer}.`);
    return { ...membership, asker: row.asker };
  },
  *run(ctx, { question, text: body }, { room, seat, asker }) {
    yield* runBeforeMessageHooks(ctx);
    const meter = checkTextRateLimit(ctx, room, seat);
    const facts = { room: room.id, question };
    const seq = logRoomEvent(ctx, room, {
      type: 'answer',
      stream: getQuestionStream(room),
      ref: question,
      meter,
      facts,
      body,
    });
    ctx.store.run('UPDATE room_questions SET answer = ? WHERE id = ?', seq, question);
    const messageClass = selectReplyClass(ctx, room, asker, 'RESULT');
    deliverMessage(ctx, asker, { text: body, class: messageClass, ref: question, facts, exemption: 'room-answer' });
    return { seq };
  },
});

/** For an asker that has no inbox. Seats with `answer` can read all questions in the room's history. */
export const getRoomQuestionsCall = defineCall({
  name: 'room.questions',
  ...READ_ONLY_ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_questions',
  description: 'Your own questions to a public room, and their answers.',
  args: z.strictObject({ room: wordArg, after: cursorArg.optional(), wait: waitArg.optional() }),
  guard: (ctx, { room }) => requirePublicRoom(ctx, room),
  *run(ctx, { after = 0, wait: seconds }, room) {
    const { store, caller } = ctx;
    const sql = `SELECT ${EVENT_COLUMNS} FROM room_questions CROSS JOIN log ON ref = id
                 WHERE room = ? AND asker = ? AND +stream = ? AND +seq > ? ORDER BY seq`;
    function* iterateEvents() {
      const rows = store.iterate<EventRow>(sql, room.id, caller.who, getQuestionStream(room), after);
      for (const row of rows) yield toRoomEvent(store, caller.team, row);
    }
    return yield* longPoll(
      ctx,
      seconds,
      () => [caller.who],
      () => {
        const { items, more } = takePage(iterateEvents());
        return { result: { events: items, next: items.at(-1)?.seq ?? after, more }, isEmpty: items.length === 0 };
      },
    );
  },
});
