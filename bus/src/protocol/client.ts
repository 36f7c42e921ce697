import { createConnection, type Socket } from 'node:net';
import type { Calls } from '../features/call-table.ts';
import { openWithSharedBuffer } from './direct-reads.ts';
import { Refusal, type WireError } from './errors.ts';
import { decodeFrame, encodeFrame, encodeValue, FrameReader } from './frame.ts';
import { LIMITS } from './limits/core.ts';

export { type ErrorCode, Refusal, type RefusalDetails, type WireError } from './errors.ts';
export type { Reason, ReasonName } from './reasons.ts';

export type CallName = keyof Calls;
export type Args<N extends CallName> = Calls[N]['args'];
export type Result<N extends CallName> = Calls[N]['result'];

/** A decision. Its `kind` narrows `subject` and `details`. */
export type Decision = Result<'decision.list'>['decisions'][number];
/** An event of the team's trail. Its `type` narrows its fields. */
export type TrailEvent = Result<'trail.read'>['events'][number];
/** An event of a room's history. Its `type` narrows its fields. */
export type RoomEvent = Result<'room.read'>['events'][number];
/** A message of an inbox. Test `room`, `job`, `decision`, `task` and `agent` against `undefined`, in that order, to narrow it. */
export type Message = Result<'inbox.read'>['messages'][number];

/** The socket could not be reached, or closed before the reply came. A call in flight may or may not have happened. */
export class Disconnected extends Error {
  override readonly name = 'Disconnected';
}

type Reply = [id: number, error: WireError | null, result: unknown];

interface Pending {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** One connection to a handle. Calls may overlap; those made in one tick share a frame. */
export class Client {
  /** Settles when the connection has ended, for whatever reason. */
  readonly closed: Promise<void>;
  readonly #socket: Socket;
  /** By id. An answered request's id is used again, since a map of ever new ones keeps the garbage collector busy. */
  readonly #pending: (Pending | undefined)[] = [undefined];
  readonly #freeIds: number[] = [];
  #batch: Buffer[] = [];
  #batchBytes = 0;
  #failure: Error | undefined;

  constructor(socket: Socket) {
    this.#socket = socket;
    const frames = new FrameReader(Number.POSITIVE_INFINITY);
    socket.on('data', (chunk) => {
      try {
        frames.push(chunk);
        for (let payload = frames.next(); payload; payload = frames.next()) {
          for (const reply of decodeFrame(payload)) this.#settle(reply as Reply);
        }
      } catch (error) {
        socket.destroy(error as Error);
      }
    });
    socket.on('error', (cause) => {
      this.#failure ??= new Disconnected(`The connection to usher failed: ${cause.message}`, { cause });
    });
    this.closed = new Promise((resolve) => {
      socket.on('close', () => {
        this.#failure ??= new Disconnected('The connection to usher is closed.');
        for (const pending of this.#pending.splice(0)) pending?.reject(this.#failure);
        resolve();
      });
    });
  }

  /** Makes a call. Rejects with a `Refusal` if the broker says no. */
  call<N extends CallName>(
    name: N,
    ...[args]: Record<string, never> extends Args<N> ? [Args<N>?] : [Args<N>]
  ): Promise<Result<N>> {
    return this.request(name, args ?? {}) as Promise<Result<N>>;
  }

  /** Makes a call, or uses a tool, whose name is known only at run time. */
  request(name: string, args: object): Promise<unknown> {
    if (this.#failure) return Promise.reject(this.#failure);
    const id = this.#freeIds.pop() ?? this.#pending.length;
    const bytes = encodeValue([id, name, args]);
    if (this.#batchBytes + bytes.length > LIMITS.frame) this.#flush();
    if (this.#batch.push(bytes) === 1) process.nextTick(this.#flush);
    this.#batchBytes += bytes.length;
    return new Promise((resolve, reject) => {
      this.#pending[id] = { resolve, reject };
    });
  }

  /** Ends the connection. Calls in flight reject with `reason`, or else with `Disconnected`. */
  close(reason?: Error): void {
    this.#failure ??= reason;
    this.#socket.destroy();
  }

  readonly #flush = (): void => {
    if (this.#batch.length > 0 && this.#socket.writable) this.#socket.write(encodeFrame(this.#batch));
    this.#batch = [];
    this.#batchBytes = 0;
  };

  #settle([id, error, result]: Reply): void {
    const pending = this.#pending[id];
    if (pending) {
      this.#pending[id] = undefined;
      this.#freeIds.push(id);
    }
    if (!error) {
      pending?.resolve(result);
      return;
    }
    const { code, message, ...details } = error;
    const refusal = new Refusal(code, message, details);
    if (id === 0) this.#failure = refusal;
    pending?.reject(refusal);
  }
}

/** Connects to a handle: the socket at `path`, which defaults to the one that a sandbox names in `USHER_SOCKET`. */
export function connect(path = process.env.USHER_SOCKET): Promise<Client> {
  return new Promise((resolve, reject) => {
    if (!path) throw new Disconnected('No socket is named. Give its path, or set USHER_SOCKET.');
    const socket = openWithSharedBuffer((onread) =>
      createConnection({ path, onread }, () => resolve(new Client(socket))),
    );
    socket.once('error', (cause: NodeJS.ErrnoException) => {
      const explanation = `Is the team up, and the handle not revoked?`;
      reject(new Disconnected(`Cannot connect to ${path} (${cause.code}). ${explanation}`, { cause }));
    });
  });
}
