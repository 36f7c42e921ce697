import { LIMITS } from '../../protocol/limits/core.ts';

/** Something that has requests to start. */
export interface RequestSource {
  startRequests(): void;
}

/** How each account that has begun a slice goes on in the next turn. They share one timer, which is cheaper. */
const deferredTurns: (() => void)[] = [];

function runNextTurn(): void {
  for (const goOn of deferredTurns.splice(0)) goOn();
}

/** What one agent is using, over all of its connections and handles, so that more connections buy it nothing. */
export class ClientQuota {
  connections = 0;
  #inFlight = 0;
  #unsent = 0;
  #sliceEnd: number | undefined;
  /** The connection that was stopped in the middle of a frame. It goes on before any other. */
  #midFrame: RequestSource | undefined;
  /** Connections with a frame to decode, the longest waiting first, and the one of them whose turn it is. */
  readonly #queue = new Set<RequestSource>();
  #called: RequestSource | undefined;

  /**
   * Whether a frame may be decoded now. If not, the connection is pumped when one may. Decoding takes time, and its
   * result can be a hundred times the frame's size, so an agent has only one such result at a time.
   */
  admitFrame(connection: RequestSource): boolean {
    const isNext = this.#called === connection || this.#queue.size === 0;
    this.#called = undefined;
    if (isNext && !this.#midFrame && this.#hasRoom()) return true;
    this.#queue.add(connection);
    this.#startSlice();
    return false;
  }

  /** Whether another request of a decoded frame may start now. If not, the connection is pumped when one may. */
  admit(connection: RequestSource): boolean {
    if (!this.#hasRoom()) {
      this.#midFrame = connection;
      return false;
    }
    this.#inFlight++;
    return true;
  }

  recordReply(bytes: number): void {
    this.#unsent += bytes;
  }

  /** Replies have left the daemon, or their connection has gone. */
  recordSent(count: number, bytes: number): void {
    this.#inFlight -= count;
    this.#unsent -= bytes;
    if (this.#midFrame || this.#queue.size > 0) this.#startSlice();
  }

  #hasRoom(): boolean {
    return this.#inFlight < LIMITS.inFlight && this.#unsent < LIMITS.unsent && performance.now() <= this.#startSlice();
  }

  /** An account has one slice of time in each turn of the event loop. @returns when this one ends */
  #startSlice(): number {
    if (this.#sliceEnd === undefined) {
      this.#sliceEnd = performance.now() + LIMITS.sliceMs;
      if (deferredTurns.push(this.#nextTurn) === 1) setImmediate(runNextTurn);
    }
    return this.#sliceEnd;
  }

  readonly #nextTurn = (): void => {
    this.#sliceEnd = undefined;
    const stopped = this.#midFrame;
    this.#midFrame = undefined;
    stopped?.startRequests();
    for (const connection of this.#queue) {
      if (this.#midFrame || !this.#hasRoom()) return;
      this.#queue.delete(connection);
      this.#called = connection;
      connection.startRequests();
    }
  };
}
