// Only compiled, by client-types.test.ts, against the built dist/types. Each marked line must be a type error.
import type { Client, Decision, Message, RoomEvent, TrailEvent } from 'usher/client';

export function checkDecision(decision: Decision): void {
  if (decision.kind === 'call') decision.subject?.call satisfies string | undefined;
  if (decision.kind === 'join') decision.subject?.role satisfies string | undefined;
  if (decision.kind === 'land') decision.subject?.commit satisfies string | undefined;
  if (decision.kind === 'pause') decision.subject?.turns satisfies number | undefined;
  if (decision.kind === 'proposal') decision.details?.before satisfies string | undefined;
  if (decision.kind === 'question') decision.subject?.text satisfies string | undefined;
  if (decision.kind === 'request') decision.subject?.to satisfies string | undefined;
  if (decision.kind === 'requirements') decision.subject?.path satisfies string | undefined;
  if (decision.kind === 'vote') decision.details?.approve satisfies number | undefined;
  // @ts-expect-error A question has no commit.
  if (decision.kind === 'question') decision.subject?.commit;
  // @ts-expect-error A question has no details.
  if (decision.kind === 'question') decision.details?.approve;
  // @ts-expect-error The subject is absent if the caller may not read it.
  if (decision.kind === 'land') decision.subject.commit;
  // @ts-expect-error The kind is undeclared.
  'landing' satisfies Decision['kind'];
}

export function checkTrailEvent(event: TrailEvent): void {
  if (event.type === 'land.done') event.commit satisfies string;
  if (event.type === 'room.join') [event.room, event.member] satisfies string[];
  if (event.type === 'message' && event.agent !== undefined) event.agent satisfies string;
  // @ts-expect-error `commit` is `unknown` on this type.
  if (event.type === 'team.halt') event.commit satisfies string;
  // @ts-expect-error The type is undeclared.
  'land.finished' satisfies TrailEvent['type'];
}

export function checkRoomEvent(event: RoomEvent): void {
  if (event.type === 'vote.cast') event.choice satisfies 'approve' | 'reject' | 'abstain';
  if (event.type === 'surface.write') event.rev satisfies number;
  // @ts-expect-error `rev` is `unknown` on this type.
  if (event.type === 'message') event.rev satisfies number;
}

export function checkMessage(message: Message): void {
  if (message.room !== undefined) message.question satisfies string | undefined;
  else if (message.job !== undefined) message.commit satisfies string;
  else if (message.decision !== undefined) message.state satisfies string | undefined;
  else if (message.task !== undefined) message.task satisfies string;
  else if (message.agent !== undefined) message.agent satisfies string;
  else message.last_words satisfies boolean | undefined;
  // @ts-expect-error `commit` is `unknown` unless the message is about a job.
  message.commit satisfies string;
}

/** Results have the exported types, and their fields can be read without narrowing. */
export async function checkResults(client: Client): Promise<unknown[]> {
  const events: TrailEvent[] = (await client.call('trail.read')).events;
  const messages: Message[] = (await client.call('inbox.read')).messages;
  const decisions: Decision[] = (await client.call('decision.list')).decisions;
  return [
    events.map((event) => [event.type satisfies string, event.undeclared, event.project as string]),
    messages.map((message) => [message.reply_to satisfies number | undefined, message.undeclared]),
    decisions.map((decision) => (decision.subject as { text: string }).text),
  ];
}
