import type { Overview, Queries } from '#bus/ports/library.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { getJsonSize } from '#bus/protocol/pagination.ts';
import type { Universe } from '../index/universe.ts';
import { isWithin } from '../paths.ts';
import type { Sliced } from '../time-slicing.ts';
import { PAGE_BYTES, resolveBook } from './arguments.ts';

/** A universe, or one book of it. Each of its lists is paged, and all go on from the same offset. */
export function* getOverview(universe: Universe, { book: named, offset = 0 }: Queries['universe']): Sliced<Overview> {
  const { types = {}, playground = [], hybrid, draft } = universe.mapping;
  const book = named === undefined ? undefined : resolveBook(universe, named);
  const chapters = book === undefined ? undefined : universe.books.get(book)?.canon.map(({ name }) => name);
  const related = (directories: string[]) =>
    book === undefined
      ? directories
      : directories.filter((directory) => isWithin(directory, book) || isWithin(book, directory));

  for (let count: number = LIBRARY_LIMITS.results; ; count >>= 1) {
    let hasMore = false;
    const part = (list: string[]) => {
      hasMore ||= list.length > offset + count;
      return list.slice(offset, offset + count);
    };
    const page: Overview = {
      books: book === undefined ? part([...universe.books.keys()]) : [book],
      types: Object.fromEntries(Object.entries(types).map(([type, directories]) => [type, part(related(directories))])),
      playground: part(related(playground)),
      ...(hybrid && { hybrid }),
      ...(draft && { draft }),
      ...(chapters && { chapters: part(chapters) }),
      counts: universe.counts,
      next: hasMore ? offset + count : null,
    };
    if (count === 1 || getJsonSize(page) <= PAGE_BYTES) return page;
  }
}
