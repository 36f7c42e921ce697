import type { TrailEvent } from '#bus/features/trail/calls.ts';
import { ERRORS, type ErrorCode } from '#bus/protocol/errors.ts';
import { getRoleName } from '#bus/team/names.ts';
import { findKeyLine } from '#bus/team/yaml.ts';
import { readTeamFile } from '../../session/team-file.ts';
import { applyStyle, formatLocalTime, printLine, printQuoted } from '../../terminal/output.ts';
import { formatInlineYaml } from '../../views/inline-yaml.ts';
import { getRemedy, type RecordedRefusal } from './remedies.ts';

/** Explains a logged refusal, with the team-file line that controls it. */
export async function explainRefusal(file: string, event: TrailEvent) {
  const { seq, at, from, kind, call, verb, text = '' } = event;
  const refusal = {
    code: event.code as ErrorCode,
    call,
    verb,
    reason: event.reason,
    message: text,
  } as RecordedRefusal & {
    message: string;
  };
  const { source, team } = await readTeamFile(file);
  const role = kind === 'agent' ? team.roles.get(getRoleName(from)) : undefined;
  const { advice, path, change } =
    kind === 'agent' && !role && !from.includes('/')
      ? { advice: `The team file no longer has the role "${getRoleName(from)}".`, path: ['roles'], change: undefined }
      : getRemedy(team, role, { ...event, ...refusal } as RecordedRefusal);
  return {
    seq,
    at,
    from,
    ...refusal,
    meaning: ERRORS[refusal.code],
    advice,
    place: path ? { file, key: path.join('.'), ...findKeyLine(source, path) } : null,
    change: Object.entries(change ?? {}).map(([key, value]) => `${key}: ${formatInlineYaml(value)}`),
  };
}

export function printExplanation(explanation: Awaited<ReturnType<typeof explainRefusal>>): void {
  const { seq, at, from, call = 'an unknown call', code, message, advice, place, change } = explanation;
  printLine(
    applyStyle('dim', `#${seq} ${formatLocalTime(at)}  `),
    applyStyle('bold', from),
    ` was refused ${call}: `,
    applyStyle('red', code),
  );
  printQuoted(message);
  printLine();
  if (place) {
    printLine(applyStyle('bold', `${place.file}:${place.line}`));
    printLine(applyStyle('dim', `  ${place.line} │ `), place.text);
    printLine();
  }
  if (change.length > 0) printLine('If you want to allow it, give the role this, and run `usher up`:');
  for (const line of change) printLine('    ', applyStyle('green', line));
  printLine(advice);
}
