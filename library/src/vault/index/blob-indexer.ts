import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import type { GitAccess } from '../../git/mirror.ts';
import { Thread, ThreadCrash } from '../workers.ts';
import type { IndexedBlob } from './segment.ts';
import type { IndexEvent, IndexInput } from './vault-index.worker.ts';

const NOT_STARTED = -1;

/** A Buffer comes out of another thread as a plain array. */
const asBuffer = ({ buffer, byteOffset, length }: Uint8Array) => Buffer.from(buffer, byteOffset, length);

/** Indexes blobs on a worker thread. A blob that fails there, or ends the thread, costs no other blob. */
export class BlobIndexer {
  /** The problem's message for each blob that could not be indexed, by object id. */
  readonly failures = new Map<string, string>();
  #thread: Thread<IndexInput, IndexEvent, void> | undefined;

  /** @param workers the directory of the built workers */
  constructor(
    private readonly workers: string,
    private readonly gitDir: string,
    private readonly access: GitAccess,
    private readonly onProgress: (done: number, total: number) => void,
  ) {
    this.#thread = this.#startThread();
  }

  /** Adds each of `oids` to `contents` or `failures`, unless it is too large to read. The library holds `heldBytes` besides. */
  async indexBlobs(oids: readonly string[], heldBytes: number, contents: Map<string, IndexedBlob>): Promise<void> {
    if (oids.length === 0) return;
    let room = LIBRARY_LIMITS.text - heldBytes;
    let doneCount = 0;
    const receiveNews = (news: IndexEvent) => {
      if ('cause' in news) this.#recordFailure(news.oid, news.cause);
      else {
        const { segment } = news;
        segment.text = asBuffer(segment.text);
        segment.folded.bytes = asBuffer(segment.folded.bytes);
        for (const content of news.contents) contents.set(content.oid, content);
        room -= segment.text.length;
        doneCount += news.contents.length;
        this.onProgress(doneCount, oids.length);
      }
    };

    this.onProgress(0, oids.length);
    const { env, signal } = this.access;
    for (let remaining = oids; remaining.length > 0; ) {
      const cursor = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)).fill(NOT_STARTED);
      this.#thread ??= this.#startThread();
      try {
        await this.#thread.run(
          { gitDir: this.gitDir, env, oids: remaining.join('\n'), room, cursor },
          signal,
          receiveNews,
        );
        return;
      } catch (error) {
        const currentOid = remaining[cursor[0] as number];
        if (!(error instanceof ThreadCrash) || currentOid === undefined) throw error;
        this.#recordFailure(currentOid, error.message);
        remaining = remaining.filter((oid) => !contents.has(oid) && !this.failures.has(oid));
      } finally {
        this.end();
      }
    }
  }

  end(): void {
    this.#thread?.end();
    this.#thread = undefined;
  }

  #startThread() {
    return new Thread<IndexInput, IndexEvent, void>(this.workers, 'vault-index');
  }

  #recordFailure(oid: string, cause: string): void {
    const reason = cause.replace(/\.$/, '');
    this.failures.set(oid, `It could not be indexed, so it is not served. ${reason}. Split it, or \`exclude\` it.`);
  }
}
