import { applyStyle, renderParts } from '../../terminal/output.ts';
import type { Prompt } from './actions.ts';
import type { Screen } from './screen.ts';
import { type Line, wrapLine } from './text.ts';

/** The maximum number of rows for the text input. */
const MAX_INPUT_ROWS = 4;
const CURSOR = '▏';

/** Returns the currently active key bindings, each as `KEY description`. */
function listActiveKeys(screen: Screen): (string | false | undefined)[] {
  const { page, prompt, decidable, monitor } = screen;
  if (prompt?.editor) return [`Enter ${prompt.verb}`, prompt.next && 'Tab another agent', 'Esc cancel'];
  if (prompt) return ['y yes', 'n no'];
  const canAct = !monitor.isReadOnly;
  const isStopped = monitor.status.halted || monitor.isPaused;
  if (!page) {
    const decide = monitor.decisions.length > 0 && (canAct ? 'd decide' : 'd decision');
    const halt = isStopped ? 'h resume' : 'h halt';
    return ['? keys', 'q quit', decide, canAct && 's send', canAct && halt, '↑↓ move', 'Enter open', 'f filter'];
  }
  const approve = page.pager.isAllShown ? 'a approve' : 'Space read on';
  return ['Esc back', decidable && approve, decidable && 'r reject', canAct && page.to && 's send', '↑↓ scroll'];
}

export function formatKeyHints(screen: Screen): Line {
  return listActiveKeys(screen).flatMap((hint, i) => {
    const [, key, description] = /^(\S+)(.*)/.exec(hint || '') ?? [];
    return key && description
      ? [i > 0 ? applyStyle('dim', ' · ') : '', applyStyle('bold', key), applyStyle('dim', description)]
      : [];
  });
}

function renderPromptRows({ label, editor }: Prompt, columns: number, inColor: boolean): string[] {
  const title = applyStyle('yellow', `${label} `);
  if (!editor) return wrapLine([title], columns, inColor);
  const showNewlines = (text: string) => text.replaceAll('\n', '↵');
  const before = [title, showNewlines(editor.before.slice(-MAX_INPUT_ROWS * columns)), applyStyle('cyan', CURSOR)];
  const last = Math.max(MAX_INPUT_ROWS, wrapLine(before, columns, false).length);
  return wrapLine([...before, showNewlines(editor.after.slice(0, columns))], columns, inColor).slice(
    last - MAX_INPUT_ROWS,
    last,
  );
}

/** Renders the rows between the body and the key hints: the status message and the prompt. */
export function renderFooterRows({ statusMessage, prompt }: Screen, columns: number, inColor: boolean): string[] {
  const statusLine =
    typeof statusMessage === 'object'
      ? applyStyle(statusMessage.style, statusMessage.text.replaceAll('\n', ' '))
      : statusMessage;
  return [
    renderParts([applyStyle('dim', '─'.repeat(columns))], inColor),
    ...(statusLine ? wrapLine([statusLine], columns, inColor).slice(0, 2) : []),
    ...(prompt ? renderPromptRows(prompt, columns, inColor) : []),
  ];
}
