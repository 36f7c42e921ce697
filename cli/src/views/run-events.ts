import type { TranscriptEvent } from '#bus/features/runs/transcript.ts';
import { applyStyle, formatLocalTime, type Part, printLine, printQuoted } from '../terminal/output.ts';
import { oneLine } from './single-line.ts';

/** Summarizes JSON `args` as their values only. Truncated JSON is returned unchanged. */
function summarizeArgs(args: string): string {
  try {
    if (!args.startsWith('{')) return args;
    const { universe, ...rest } = JSON.parse(args);
    return Object.values(Object.keys(rest).length > 0 ? rest : [universe ?? ''])
      .map((value) => (typeof value === 'string' ? value : JSON.stringify(value)))
      .join(' · ');
  } catch {
    return args;
  }
}

/** Returns a summary line for `event`, and the text to print below it. `width` abbreviates the line. */
export function describeEvent(event: TranscriptEvent, width?: number): [line: Part[], text?: string] {
  switch (event.type) {
    case 'start':
      return [[applyStyle('dim', `started (${event.harness})`)]];
    case 'mail':
      return [[`mail #${event.seq} from `, applyStyle('bold', oneLine(event.from))], event.text];
    case 'text':
      return [['says'], event.text];
    case 'tool':
      return [
        [
          applyStyle('cyan', oneLine(event.tool)),
          ' ',
          applyStyle('dim', oneLine(width ? summarizeArgs(event.args) : event.args, width)),
        ],
      ];
    case 'refusal': {
      const outcome = event.code ? `refused (${oneLine(event.code)})` : 'failed';
      return [
        [applyStyle('red', `${oneLine(event.tool)} ${outcome}`), ': ', oneLine(event.message, width && 2 * width)],
      ];
    }
    case 'usage': {
      const { model, input, output, cached } = event;
      return [[applyStyle('dim', `${oneLine(model)}: ${input} tokens in, ${output} out, ${cached} cached`)]];
    }
    case 'notice':
      return [[applyStyle('yellow', oneLine(event.text))]];
    case 'turn-end':
      return event.error === undefined ? [['ends its turn'], event.text] : [[applyStyle('red', 'its turn failed')]];
    case 'end':
      return [[event.failed ? applyStyle('red', 'failed') : applyStyle('dim', 'stopped')], event.reason];
  }
}

/** Returns a function that prints events in order. A final response that repeats the last message is printed once. */
export function createTranscriptPrinter(): (event: TranscriptEvent) => void {
  let previousText: string | undefined;
  return (event) => {
    const [line, text] = describeEvent(event);
    printLine(applyStyle('dim', `${formatLocalTime(event.at)}  `), ...line);
    if (text && !(event.type === 'turn-end' && text === previousText)) printQuoted(text);
    if (event.type !== 'usage') previousText = event.type === 'text' ? text : undefined;
  };
}
