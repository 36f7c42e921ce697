import type { Answers, Lookup, Queries, SecretList } from '#bus/ports/library.ts';
import type { Universe } from '../index/universe.ts';
import type { Sliced } from '../time-slicing.ts';
import { findNotes } from './find.ts';
import { getOverview } from './overview.ts';
import { readManuscript, readNoteLines } from './read.ts';
import { searchText } from './search.ts';

export const LOOKUPS: {
  [Name in Lookup]: (universe: Universe, query: Queries[Name], withheld: SecretList) => Sliced<Answers[Name]>;
} = { find: findNotes, get: readNoteLines, search: searchText, manuscript: readManuscript, universe: getOverview };
