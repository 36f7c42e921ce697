import type { OptionalReason } from './reasons.ts';

/** Every error code, with what it means. The protocol reference is generated from this table. */
export const ERRORS = {
  'invalid-frame': 'The frame broke the rules of the wire. The connection is closed.',
  revoked: 'The handle is no longer live.',
  'unknown-call': 'No call or tool has that name.',
  'human-required': 'An agent made a call that only a human may make.',
  'agent-required': 'A human made a call that only an agent may make.',
  'read-only': 'A reader handle made a call that is closed to readers.',
  'tester-refused': 'A tester handle made a call that is closed to testers.',
  'not-holder': 'The handle does not hold its address, or not under the claim that the request began with.',
  'role-held': 'Another handle holds the address.',
  halted: 'The team is halted.',
  'verb-required': 'The role or the seat lacks the verb named in `verb`.',
  'invalid-request': 'The arguments are wrong.',
  'consent-required': 'The addressee does not accept requests for action.',
  'creator-required': "Only the room's creator may do this.",
  'not-permitted': 'A rule of the team file or the room, other than a verb, forbids it.',
  'rate-limited': 'Too many in the last minute. `retry_after_ms` says how long to wait.',
  'quota-exceeded': 'A limit on size or number was reached.',
  'secret-detected': 'The text contains a configured credential.',
  'not-found': 'No such thing in this team.',
  'key-reused': 'The key was already used for a different message.',
  'code-invalid': 'The join code or token is wrong, expired, used up or revoked.',
  stale: 'What the request was based on has changed.',
  conflict: 'The present state does not allow it.',
  'not-configured': 'The team file does not set up what the call needs.',
  'query-argument-invalid': 'An unknown scope, type, book, chapter or universe. The valid values are listed.',
  'library-not-configured': 'The team has no such library.',
  'library-fetch-failed': "The library's source could not be read.",
  'library-state-invalid': "The library's mirror is unreadable.",
  'library-commit': 'The library has never synced.',
  'library-diverged': "The library's history was rewritten, and the human has not accepted the new commit.",
  unavailable: 'Something on the host or beyond it failed.',
  timeout: 'The daemon gave up waiting for the host.',
  'store-failed': 'The store could not be written. The call did not happen.',
  internal: 'A fault in usher. The daemon log has the cause.',
} as const;

export type ErrorCode = keyof typeof ERRORS;

/** An error as it travels on the wire. */
export interface WireError {
  code: ErrorCode;
  message: string;
  [detail: string]: unknown;
}

/** The fields of an error other than its `code` and `message`. */
export type RefusalDetails = OptionalReason & Record<string, unknown>;

/** The broker's "no". Its message is shown to the caller, so it says what to do next and names no host path. */
export class Refusal extends Error {
  override readonly name = 'Refusal';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: RefusalDetails = {},
  ) {
    super(message);
  }

  toJSON(): WireError {
    return { code: this.code, message: this.message, ...this.details };
  }
}

export function createDaemonStoppingError(): Refusal {
  return new Refusal('unavailable', 'The daemon is stopping. Try again when it is back.', {
    reason: 'daemon-stopping',
  });
}

/** An error's message in two parts: what is wrong, and what to do about it. */
export interface Diagnosis {
  detail: string;
  fix?: string;
}

/** Appends `fix` to the message of `error`, and keeps both parts for `getDiagnosis`. */
export function appendFix<E extends Error>(error: E, fix: string): E {
  return Object.assign(error, { message: `${error.message} ${fix}`, diagnosis: { detail: error.message, fix } });
}

/** Returns the parts that `appendFix` kept, or else the whole message as `detail`. */
export function getDiagnosis(error: unknown): Diagnosis {
  return error instanceof Error && 'diagnosis' in error
    ? (error.diagnosis as Diagnosis)
    : { detail: getErrorMessage(error) };
}

/** The message of whatever was thrown. */
export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
