import type { Key } from 'node:readline';

const segmenter = new Intl.Segmenter();
/** An upper bound on the length of a non-malicious grapheme cluster. */
const MAX_GRAPHEME_LENGTH = 32;

const splitGraphemes = (text: string) => Array.from(segmenter.segment(text), ({ segment }) => segment);

/** A line editor. The text is stored as the parts before and after the cursor. */
export class Editor {
  before = '';
  after = '';

  get text(): string {
    return this.before + this.after;
  }

  insert(text: string): void {
    this.before += text;
  }

  press({ name, ctrl, meta, sequence = '' }: Key): void {
    const { before, after, text } = this;
    const left = splitGraphemes(before.slice(-MAX_GRAPHEME_LENGTH)).at(-1) ?? '';
    const right = splitGraphemes(after.slice(0, MAX_GRAPHEME_LENGTH))[0] ?? '';
    const [beforeTrimmed, afterTrimmed] = [before.slice(0, before.length - left.length), after.slice(right.length)];
    const edits: Record<string, [before: string, after: string]> = {
      left: [beforeTrimmed, left + after],
      right: [before + right, afterTrimmed],
      backspace: [beforeTrimmed, after],
      delete: [before, afterTrimmed],
      home: ['', text],
      end: [text, ''],
      '^a': ['', text],
      '^e': [text, ''],
      '^u': ['', after],
      '^k': [before, ''],
      '^w': [before.slice(0, before.trimEnd().lastIndexOf(' ') + 1), after],
    };
    const edit = edits[`${ctrl ? '^' : ''}${name}`];
    if (edit) [this.before, this.after] = edit;
    else if (!ctrl && !meta && !/\p{Cc}/u.test(sequence)) this.insert(sequence);
  }
}
