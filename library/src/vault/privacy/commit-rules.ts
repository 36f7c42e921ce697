import type { Layout } from '#bus/ports/library.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { listTree, readBlobs, type TreeEntry } from '../../git/objects.ts';
import type { GitOptions } from '../../git/run.ts';
import type { Note } from '../index/universe.ts';
import { type ListingRules, parseTemplateDirectory, TEMPLATE_SETTINGS } from '../mapping/listing.ts';
import { APP_SETTINGS, type IgnoreFilters, MAX_SETTINGS_BYTES, parseIgnoreFilters } from './obsidian-filters.ts';
import { PrivacyPolicy } from './policy.ts';
import { hasPrivateMarker } from './private-marker.ts';
import { invertOid } from './withheld-oid.ts';

export interface CommitRules extends ListingRules {
  files: TreeEntry[];
  withheldPaths: Set<string>;
}

/**
 * Reads the files of `commit`, and the settings among them that decide which are served.
 *
 * @param isSnapshot whether the commit is a snapshot of a directory, in which a gitlink stands for a withheld file
 */
export async function readCommitRules(
  commit: string,
  layout: Layout,
  isSnapshot: boolean,
  options: GitOptions,
): Promise<CommitRules> {
  const files = await listTree(commit, options);
  const settingsFiles = files.filter(
    ({ path, kind }) =>
      path.endsWith('.json') && kind === 'file' && (TEMPLATE_SETTINGS.test(path) || APP_SETTINGS.test(path)),
  );
  const oids = settingsFiles.map(({ oid }) => oid);
  const templates: string[] = [];
  const settings = new Map<string, IgnoreFilters>();
  for await (const { bytes } of readBlobs(oids, MAX_SETTINGS_BYTES, options)) {
    const { path } = settingsFiles.shift() as TreeEntry;
    if (APP_SETTINGS.test(path)) settings.set(path, parseIgnoreFilters(path, bytes));
    else templates.push(...parseTemplateDirectory(path, bytes));
  }
  const paths = files.map(({ path }) => path);
  const policy = await PrivacyPolicy.create(layout, settings, paths);
  const gitlinks = isSnapshot ? files.filter(({ kind }) => kind === 'submodule') : [];
  for (const gitlink of gitlinks) gitlink.oid = invertOid(gitlink.oid);
  return { files, policy, templates, withheldPaths: new Set(gitlinks.map(({ path }) => path)) };
}

/** The paths of those `notes` of an older commit that the commit of `rules` has marked private or moved out of reach. */
export async function findNewlyWithheld(
  notes: readonly Note[],
  { files, policy, withheldPaths }: CommitRules,
  options: GitOptions,
): Promise<string[]> {
  const isWithheld = ({ path }: TreeEntry) => withheldPaths.has(path) || !!policy.getFileVerdict(path).reason;
  const byPath = new Map(files.map((file) => [file.path, file]));
  const withheldOids = new Set(files.filter(isWithheld).map(({ oid }) => oid));
  const found: string[] = [];
  const edited: TreeEntry[] = [];
  for (const { path, content } of notes) {
    const file = byPath.get(path);
    if (file ? isWithheld(file) : withheldOids.has(content.oid)) found.push(path);
    else if (file?.kind === 'file' && file.oid !== content.oid && !policy.isNoteIncluded(path)) edited.push(file);
  }
  const oids = edited.map(({ oid }) => oid);
  let index = 0;
  for await (const { bytes } of readBlobs(oids, LIBRARY_LIMITS.note, options)) {
    const { path } = edited[index++] as TreeEntry;
    if (bytes && hasPrivateMarker(bytes)) found.push(path);
  }
  return found;
}
