import { getDiagnosis } from '#bus/protocol/errors.ts';

export interface Finding {
  check: string;
  /** A `note` is informational, and is not a failure. */
  state: 'ok' | 'note' | 'problem';
  detail: string;
  fix?: string;
}

export const createOkFinding = (check: string, detail: string): Finding => ({ check, state: 'ok', detail });
export const createNoteFinding = (check: string, detail: string, fix?: string): Finding => ({
  check,
  state: 'note',
  detail,
  fix,
});
export const createProblemFinding = (check: string, detail: string, fix?: string): Finding => ({
  check,
  state: 'problem',
  detail,
  fix,
});

export function toProblemFinding(check: string, error: unknown): Finding {
  const { detail, fix } = getDiagnosis(error);
  return createProblemFinding(check, detail, fix);
}
