import { Refusal } from '#bus/protocol/errors.ts';
import { type NoteScope, SCOPES } from '#bus/protocol/library.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { takePage } from '#bus/protocol/pagination.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import { foldText } from '../fold.ts';
import type { Universe } from '../index/universe.ts';
import { getBaseName } from '../paths.ts';

/** The bytes of a reply that are left for its results, lines and paths. */
export const PAGE_BYTES = LIMITS.reply - 1024;

export function createArgumentError(message: string, valid: readonly string[]): Refusal {
  const { items } = takePage(valid, LIBRARY_LIMITS.lines, PAGE_BYTES / 2);
  return new Refusal('query-argument-invalid', message, { valid: items });
}

export function requireOneOf<T extends string>(what: string, word: string, valid: readonly T[]): T {
  if (valid.includes(word as T)) return word as T;
  throw createArgumentError(formatUnknownValue(what, word, valid), valid);
}

export function resolveScope(scope = 'canon'): NoteScope {
  return requireOneOf('scope', scope, SCOPES);
}

/** A book goes by its folder, or by that folder's own name where no other book has it. */
export function resolveBook({ books }: Universe, book: string): string {
  if (books.has(book)) return book;
  const all = [...books.keys()];
  const requested = foldText(book).replace(/\/$/, '');
  const [only, ...others] = all.filter(
    (directory) => foldText(directory) === requested || foldText(getBaseName(directory)) === requested,
  );
  return only !== undefined && others.length === 0 ? only : requireOneOf('book', book, all);
}
