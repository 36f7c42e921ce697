import { Document, isCollection, isScalar, type Node, type YAMLMap } from 'yaml';
import type { Mapping, MappingReport } from '#bus/ports/library.ts';
import { formatCount } from '#bus/protocol/format.ts';

/** Formats the `universes` YAML of a team file, with a count for each directory, indented to nest under a project. */
export function formatMapping(reports: Record<string, MappingReport>): string {
  const document = new Document({ universes: {} });
  const setInlineComment = (path: unknown[], comment: string) => {
    const node = document.getIn(['universes', ...path], true);
    if (isScalar(node)) node.comment = ` ${comment}`;
  };
  for (const [name, { mapping, inferred, unlisted, notes, chapters, counts }] of Object.entries(reports)) {
    const { folders: directories, books = {}, types = {}, playground = [], ...otherKeys } = mapping;
    const parts = Object.entries({ folders: directories, books, types, playground }).filter(
      ([key, part]) => Object.keys(part).length > 0 || !inferred.includes(key as keyof Mapping),
    );
    const universe = document.createNode(
      { ...Object.fromEntries(parts), ...otherKeys },
      { aliasDuplicateObjects: false },
    );
    document.setIn(['universes', name], universe);
    Object.assign((universe as YAMLMap).get('folders') as Node, {
      flow: true,
      comment: ` ${formatCount(notes, 'note')}`,
    });
    const setLeadingComment = (key: string, comment: string) => {
      const node = (universe as YAMLMap).get(key, true);
      if (isCollection(node) && node.items.length > 0) node.commentBefore = ` ${comment}`;
    };
    setLeadingComment('books', 'A book\'s folder ("." is the whole vault): the folder of its chapters');
    setLeadingComment('playground', 'What is only being tried, and is kept out of canon');
    if (unlisted.length > 0) universe.comment = ` Also found, and not listed above: ${JSON.stringify(unlisted)}`;
    for (const book of Object.keys(books))
      setInlineComment([name, 'books', book], formatCount(chapters[book] ?? 0, 'chapter'));
    const lists = Object.entries(types).map(([type, list]) => ({ at: ['types', type], list }));
    for (const { at, list } of [...lists, { at: ['playground'], list: playground }]) {
      for (const [i, directory] of list.entries())
        setInlineComment([name, ...at, i], formatCount(counts[directory] ?? 0, 'note'));
    }
  }
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false, blockQuote: false });
  return text.trimEnd().replace(/(^|\n)/g, '$1    ');
}
