import type { Socket } from 'node:net';
import type { Endpoint, Session } from '../../ports/listeners.ts';
import { getErrorMessage, Refusal } from '../../protocol/errors.ts';
import { decodeRequests, encodeFrame, encodeValue, FrameReader, type Request } from '../../protocol/frame.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { findDescriptorShortage } from '../descriptors.ts';
import type { ClientQuota, RequestSource } from './client-quota.ts';

/** How long a connection that is being closed has to read its last replies. */
const LINGER_MS = 5000;
const NONE: readonly Request[] = [];

function findConnectionRefusal({ isPrivileged }: Endpoint, { connections }: ClientQuota): Refusal | undefined {
  if (connections <= LIMITS.connections) return isPrivileged ? undefined : findDescriptorShortage();
  return new Refusal('quota-exceeded', `At most ${LIMITS.connections} connections may be open. Close some.`);
}

/** One client's socket: frames in, requests started in order as the account allows, replies out. */
export class Connection implements RequestSource {
  readonly #socket: Socket;
  readonly #account: ClientQuota;
  readonly #session: Session;
  readonly #frames: FrameReader;
  /** A whole frame that waits for its turn to be decoded. */
  #payload: Buffer | undefined;
  #requests = NONE;
  #started = 0;
  #unanswered = 0;
  #replies: Uint8Array[] = [];
  #replyBytes = 0;
  #willFlush = false;
  #clientEnded = false;
  #refusal: Refusal | undefined;

  constructor(socket: Socket, endpoint: Endpoint, account: ClientQuota) {
    this.#socket = socket;
    this.#account = account;
    this.#session = endpoint.connect();
    this.#frames = new FrameReader(endpoint.maxFrame);
    socket.on('data', (chunk) => {
      if (this.#refusal) return;
      this.#frames.push(chunk);
      this.startRequests();
    });
    socket.on('end', () => {
      this.#clientEnded = true;
      this.#session.end();
      this.startRequests();
    });
    // A client that vanishes is no fault of ours, and `close` follows.
    socket.on('error', () => {});
    socket.on('close', () => {
      account.connections--;
      this.#session.close();
    });
    account.connections++;
    const refusal = findConnectionRefusal(endpoint, account);
    if (refusal) {
      this.#refuse(refusal);
      socket.destroySoon();
    }
  }

  startRequests(): void {
    this.#willFlush = true;
    let isHeld = false;
    while (!this.#socket.destroyed && this.#hasRequest()) {
      isHeld = !this.#account.admit(this);
      if (isHeld) break;
      this.#unanswered++;
      this.#session.request(this.#requests[this.#started++] as Request, this.#reply);
    }
    if (isHeld || this.#payload) this.#socket.pause();
    else if (this.#socket.isPaused()) this.#socket.resume();
    this.#flush();
  }

  /** Closes the connection after a moment in which it is still answered. */
  linger(): void {
    const timer = setTimeout(() => this.#socket.destroy(), LINGER_MS).unref();
    // The timer would keep each closed connection in memory, and an agent can make thousands a second.
    this.#socket.once('close', () => clearTimeout(timer));
  }

  #hasRequest(): boolean {
    if (this.#started < this.#requests.length) return true;
    this.#requests = NONE;
    this.#started = 0;
    if (this.#refusal) return false;
    try {
      const payload = this.#payload ?? this.#frames.next();
      if (!payload) return false;
      this.#payload = this.#account.admitFrame(this) ? undefined : payload;
      if (this.#payload) return false;
      this.#requests = decodeRequests(payload);
      return true;
    } catch (error) {
      this.#refuse(error instanceof Refusal ? error : new Refusal('invalid-frame', getErrorMessage(error)));
      return false;
    }
  }

  /** Requests that were started are still answered. The refusal comes last. */
  #refuse(refusal: Refusal): void {
    this.#refusal = refusal;
    this.#session.refuse(refusal);
    this.#session.end();
    this.#flush();
  }

  readonly #reply = (encoded: Uint8Array): void => {
    if (this.#replyBytes + encoded.length > LIMITS.reply) this.#write();
    this.#replies.push(encoded);
    this.#replyBytes += encoded.length;
    this.#unanswered--;
    this.#account.recordReply(encoded.length);
    if (this.#willFlush) return;
    // With no other reply to wait for, the client can read this one while other connections get theirs.
    if (this.#unanswered === 0) this.#flush();
    else {
      this.#willFlush = true;
      process.nextTick(this.#flush);
    }
  };

  readonly #flush = (): void => {
    this.#willFlush = false;
    this.#write();
    const isIdle = this.#unanswered === 0 && this.#started === this.#requests.length && !this.#payload;
    if (!isIdle || !this.#socket.writable) return;
    if (this.#refusal) {
      this.#socket.end(encodeFrame([encodeValue([0, this.#refusal.toJSON(), null])]));
      this.linger();
    } else if (this.#clientEnded) this.#socket.end();
  };

  #write(): void {
    const replies = this.#replies;
    const bytes = this.#replyBytes;
    if (replies.length === 0) return;
    this.#replies = [];
    this.#replyBytes = 0;
    const { length } = replies;
    this.#socket.write(encodeFrame(replies));
    // Most writes are done at once, and asking to be told of each would cost a tick.
    if (this.#socket.writableLength === 0) this.#account.recordSent(length, bytes);
    else this.#socket.write('', () => this.#account.recordSent(length, bytes));
  }
}
