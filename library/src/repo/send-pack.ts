import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Repo, Target } from '#bus/ports/repos.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { streamGit } from '../git/run.ts';
import { OBJECT_ID, type ProjectMirror, splitNonEmptyLines } from './mirror.ts';

const ORIGIN = 'refs/remotes/origin/';

/** The remote's tags that lead to the target. Builds that use `git describe` need them. */
export async function listReachableTags(mirror: ProjectMirror, repo: Repo): Promise<[ref: string, id: string][]> {
  return [...(await mirror.refs(repo))].filter(([ref]) => ref.startsWith('refs/tags/'));
}

/** The commits at which history ends, where the remote is a shallow clone. */
export function readShallowCommits(mirror: ProjectMirror): Promise<string> {
  return readFile(join(mirror.path, 'shallow'), 'utf8').catch(() => '');
}

export const formatRefUpdates = (refs: [string, string][]): string =>
  refs.map(([ref, id]) => `update ${ref} ${id}\n`).join('');

/** The host's side of a fetch: it hears what the clone has, and answers with the rest, as `UNBUNDLE` expects it. */
export class PackSender {
  isNew = false;
  /** The branches that it sets, by their short names. */
  readonly updated = new Map<string, string>();

  constructor(
    private readonly mirror: ProjectMirror,
    private readonly repo: Repo,
    private readonly target: Target,
  ) {}

  async *answer(said: Readable): AsyncIterable<string | Buffer> {
    const { mirror, repo, target } = this;
    const has = await this.#readHaves(said.iterator({ destroyOnReturn: false }));
    said.resume();
    if (!has) return;
    const branches = new Map([[target.branch, target.tip], ...(await mirror.branches(repo))]);
    for (const [branch, id] of branches) if (has.get(branch) !== id) this.updated.set(branch, id);
    const gone = [...has.keys()].filter((branch) => branch.startsWith('usher/') && !branches.has(branch));
    const updates = [...this.updated].map(([branch, id]): [string, string] => [ORIGIN + branch, id]);
    if (this.isNew) updates.push(...(await listReachableTags(mirror, repo)));
    yield `${gone.map((branch) => `delete ${ORIGIN}${branch}\n`).join('')}\n`;
    yield `${formatRefUpdates(updates)}\n${await readShallowCommits(mirror)}\n`;
    if (updates.length === 0) return;

    const known = ['rev-list', '--no-walk=unsorted', '--ignore-missing', '--stdin'];
    const common = has.size > 0 ? await mirror.git(repo, known, { input: `${[...has.values()].join('\n')}\n` }) : '';
    const input = `${updates.map(([, id]) => id).join('\n')}\n--not\n${common}\n`;
    const pack = ['pack-objects', '-q', '--revs', '--thin', '--delta-base-offset', '--stdout'];
    let bytes = 0;
    for await (const chunk of streamGit(pack, mirror.options(repo, { input }))) {
      bytes += chunk.length;
      if (bytes > REPO_LIMITS.fetchBytes) {
        throw new Refusal('quota-exceeded', `The fetch is over ${REPO_LIMITS.fetchBytes / MiB} MiB. Tell the human.`);
      }
      yield chunk;
    }
  }

  /** @returns the clone's branches of origin, or nothing if the script ended before it had listed them */
  async #readHaves(said: AsyncIterable<Buffer>): Promise<Map<string, string> | undefined> {
    let text = '';
    for await (const chunk of said) {
      text += chunk.toString('latin1');
      if (!text.endsWith('\n\n')) continue;
      const [state, ...lines] = splitNonEmptyLines(Buffer.from(text, 'latin1').toString());
      this.isNew = state === 'new';
      const refs = lines.map((line) => line.split(' ') as [string, string]);
      const sound = refs.filter(([ref, id]) => ref.startsWith(ORIGIN) && OBJECT_ID.test(id));
      return new Map(sound.map(([ref, id]) => [ref.slice(ORIGIN.length), id]));
    }
    return undefined;
  }
}
