import { createHash } from 'node:crypto';
import { lstat, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type {
  Answers,
  Libraries,
  LibraryRef,
  LibrarySpec,
  Lookup,
  LookupResult,
  PrunedMirror,
  Queries,
  SecretList,
  SyncRequest,
} from '#bus/ports/library.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { quoteValue } from '#bus/protocol/suggestions.ts';
import { getMirrorProject, LibraryMirror } from '../../git/mirror.ts';
import { listTree, readBlobs } from '../../git/objects.ts';
import type { LibraryIndex } from '../index/library-index.ts';
import type { Universe } from '../index/universe.ts';
import { LOOKUPS } from '../lookups/all.ts';
import { buildMappingReport } from '../mapping/classify-notes.ts';
import { listMappings, TOO_LARGE } from '../mapping/listing.ts';
import { isVaultInRepository } from '../privacy/shared-vault.ts';
import { runSliced } from '../time-slicing.ts';
import { Library, type LibraryDependencies } from './library.ts';
import { getSourceName } from './source.ts';

/** How long a team's libraries outlast its hold on them, which lapses for a moment whenever its file is applied. */
const LINGER_MS = 2000;

/** Every team's libraries. Each call brings the declaration that it was authorized under, and gets just that. */
export class MirroredLibraries implements Libraries {
  readonly #open = new Map<string, Library>();
  /** Those that are closed, until their last process has ended. */
  readonly #closing = new Map<string, Promise<LibraryIndex | undefined>>();
  readonly #holds = new Map<string, AbortSignal>();

  constructor(private readonly surroundings: LibraryDependencies) {}

  keep(team: string, projects: readonly string[], signal: AbortSignal): void {
    const closeOthers = (kept: readonly string[]) => {
      for (const [id, { ref }] of this.#open)
        if (ref.spec.team === team && !kept.includes(ref.spec.project)) this.#close(id);
    };
    closeOthers(projects);
    this.#holds.set(team, signal);
    const lapse = () => this.#holds.get(team) === signal && closeOthers([]);
    signal.addEventListener('abort', () => setTimeout(lapse, LINGER_MS).unref());
  }

  getSyncWaitMs(ref: LibraryRef): number | undefined {
    return this.#library(ref).getSyncWaitMs();
  }

  sync(ref: LibraryRef, request: SyncRequest): Promise<void> {
    return this.#library(ref).sync(request);
  }

  status(ref: LibraryRef, waitMs = 0) {
    return this.#library(ref).status(waitMs);
  }

  lookup<Name extends Lookup>(
    ref: LibraryRef,
    name: Name,
    query: Queries[Name] & { universe: string },
    withheld: SecretList,
  ): LookupResult<Answers[Name]> | Promise<LookupResult<Answers[Name]>> {
    const library = this.#library(ref);
    function* answer({ commit, universes }: LibraryIndex) {
      const from = library.isStale ? { commit, stale: true } : { commit };
      const found = yield* LOOKUPS[name](universes.get(query.universe) as Universe, query, withheld);
      return (found && Object.assign(from, found)) as LookupResult<Answers[Name]>;
    }
    return library.libraryIndex
      ? runSliced(answer(library.libraryIndex))
      : loadLibraryIndex(library).then((late) => runSliced(answer(late)));
  }

  async file(ref: LibraryRef, path: string) {
    const library = this.#library(ref);
    const { commit } = await loadLibraryIndex(library);
    const options = library.mirror.options(library.access);
    const entry = (await listTree(commit, options)).find((one) => one.path.normalize() === path.normalize());
    for await (const { bytes } of readBlobs(entry?.kind === 'file' ? [entry.oid] : [], LIBRARY_LIMITS.note, options)) {
      if (!bytes) throw new Refusal('quota-exceeded', TOO_LARGE);
      const { text, warning } = (await import('../notes/decode.ts')).decodeNoteBytes(bytes);
      return { commit, path: entry?.path ?? path, text, ...(warning && { warning }) };
    }
    throw new Refusal(
      'not-found',
      `The served commit has no file ${quoteValue(path)}. \`usher library find\` gives paths.`,
    );
  }

  async map(ref: LibraryRef) {
    const { commit, universes } = await loadLibraryIndex(this.#library(ref));
    const reports = listMappings(ref.spec).map(async ([name, mapping]) => {
      return [name, await runSliced(buildMappingReport(mapping, universes.get(name)?.notes ?? []))] as const;
    });
    return { commit, universes: Object.fromEntries(await Promise.all(reports)) };
  }

  async prune(team: string, refs: readonly LibraryRef[]): Promise<PrunedMirror[]> {
    const teamDirectory = join(this.surroundings.home, 'libraries', team);
    const pruned: PrunedMirror[] = [];
    for (const name of await readdir(teamDirectory).catch(() => [])) {
      const directory = join(teamDirectory, name);
      const project = getMirrorProject(name);
      const ref = refs.find(({ spec }) => spec.project === project);
      // The mirror of a replaced source is removed by the sync that serves its successor.
      if (ref ? this.#mirrorFor(ref.spec).folder !== directory : this.#open.has(`${team}/${project}`)) continue;
      const sizeBefore = await measureDirectory(directory);
      if (ref) await this.#library(ref).prune();
      else {
        await this.#closing.get(`${team}/${project}`);
        // Without its record, a half-removed mirror is opened as a new one.
        for (const file of ['served', 'snapshot.json']) await rm(join(directory, file), { force: true });
        await rm(directory, { recursive: true, force: true });
      }
      pruned.push({ project, freed_bytes: Math.max(0, sizeBefore - (await measureDirectory(directory))) });
    }
    return pruned;
  }

  isInRepository({ spec, env }: LibraryRef, repoRemote: string): Promise<boolean> {
    return isVaultInRepository(spec, repoRemote, env);
  }

  async close(): Promise<void> {
    for (const id of this.#open.keys()) this.#close(id);
    await Promise.all(this.#closing.values());
  }

  #library(ref: LibraryRef): Library {
    const id = `${ref.spec.team}/${ref.spec.project}`;
    let library = this.#open.get(id);
    if (library?.ref.spec.key !== ref.spec.key) {
      this.#close(id);
      library = new Library(ref, this.#mirrorFor(ref.spec), this.surroundings, this.#closing.get(id));
      this.#open.set(id, library);
    }
    library.ref = ref;
    return library;
  }

  #close(id: string): void {
    const closing = this.#open.get(id)?.close();
    if (!closing) return;
    this.#open.delete(id);
    this.#closing.set(id, closing);
    void closing.then(() => this.#closing.get(id) === closing && this.#closing.delete(id));
  }

  /** Another source or branch is another history, and gets another mirror. A new password isn't. */
  #mirrorFor({ team, project, source }: LibrarySpec): LibraryMirror {
    const identity = JSON.stringify([getSourceName(source), 'remote' in source && (source.branch ?? '')]);
    const digest = createHash('sha256').update(identity).digest('hex').slice(0, 16);
    return new LibraryMirror(join(this.surroundings.home, 'libraries', team, `${project}-${digest}`));
  }
}

/** The bytes of the files under `directory`. One that is deleted meanwhile counts as empty. */
async function measureDirectory(directory: string): Promise<number> {
  let bytes = 0;
  for (const name of await readdir(directory, { recursive: true }).catch(() => [])) {
    const stats = await lstat(join(directory, name)).catch(() => undefined);
    if (stats?.isFile()) bytes += stats.size;
  }
  return bytes;
}

async function loadLibraryIndex(library: Library): Promise<LibraryIndex> {
  await library.loaded;
  if (library.libraryIndex) return library.libraryIndex;
  throw library.unavailableError;
}
