// The fields that identify a message's topic. `deliver` is checked against them, and `Message` derives from them.
import type { ErrorCode } from './errors.ts';
import type { ReasonName } from './reasons.ts';
import type { DecisionState } from './states.ts';

export const CLASSES = [
  'REQUEST',
  'ASSIGNMENT',
  'REVIEW-REQUEST',
  'REVIEW-RESULT',
  'RESULT',
  'INFO',
  'DECISION',
  'REACTION',
  'BLOCK',
] as const;

export type MessageClass = (typeof CLASSES)[number];

/** No one wire field names the topic, so the ids that `Fields` lacks are typed `undefined` and act as discriminants. */
type Topic<Fields> = Fields & {
  [Id in Exclude<'room' | 'job' | 'decision' | 'task' | 'agent', keyof Fields>]?: undefined;
};

/** The progress or outcome of a landing. */
export interface LandingProgress {
  state: 'moving' | 'landed' | 'failed';
  code?: ErrorCode;
  reason?: ReasonName;
  entry?: string;
}

/** The facts of a message, by topic. They show in the trail, so none may hold free text. */
export type MailFacts = { reply_to?: number; code?: ErrorCode } & (
  | Topic<{ last_words?: boolean; answers?: number[] }>
  | Topic<{ room: string; question?: string; decision?: string }>
  | Topic<{ job: string; project: string; commit: string; task?: string; decision?: string } & LandingProgress>
  | Topic<{ decision: string; state?: DecisionState }>
  | Topic<{ task: string }>
  | Topic<{ agent: string }>
);
