import { join } from 'node:path';
import type { LibraryStatus, MappingReport } from '#bus/ports/library.ts';
import { INFERRED_UNIVERSE, ROOT } from '#bus/protocol/library.ts';
import { readNote } from '../notes/note.ts';
import { scanDirectory } from '../sync/directory-scan.ts';
import { tryReadFile } from '../sync/walk.ts';
import { runSliced } from '../time-slicing.ts';
import type { NoteInfo } from './chapters.ts';
import { buildMappingReport } from './classify-notes.ts';
import { buildListing, countUnserved, parseTemplateDirectory, TEMPLATE_SETTINGS } from './listing.ts';

/** What would be inferred for a folder if it were a library. It only reads, and needs no daemon. */
export async function surveyVault(root: string): Promise<MappingReport & Pick<LibraryStatus, 'unserved'>> {
  const layout = { exclude: [] };
  const { paths, policy, withheldPaths } = await scanDirectory(root, layout);
  // The library's status will say what is wrong with a file that cannot be read.
  const read = (path: string) => tryReadFile(join(root, path));
  const templates = paths
    .filter((path) => TEMPLATE_SETTINGS.test(path))
    .flatMap((path) => parseTemplateDirectory(path, read(path)));
  const files = paths.map((path) => ({ path, oid: '', kind: 'file' as const }));
  const listing = await runSliced(buildListing(files, layout, { policy, templates, withheldPaths }));
  const notes: NoteInfo[] = [];
  for (const { path, folder: directory } of listing.universes.get(INFERRED_UNIVERSE) ?? []) {
    const bytes = read(path);
    const content = bytes && (await readNote(bytes)).facts;
    if (content?.isPrivate) countUnserved(listing, 'private');
    // A copy, since a title is a slice of the note's text and would keep all of it in memory. Links aren't needed.
    else if (content) notes.push({ path, folder: directory, content: structuredClone({ ...content, links: '' }) });
  }
  return { ...(await runSliced(buildMappingReport({ folders: [ROOT] }, notes))), unserved: listing.unserved };
}
