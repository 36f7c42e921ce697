import type { Refusal } from '../protocol/errors.ts';
import type { Request } from '../protocol/frame.ts';

/** The broker's side of one connection. */
export interface Session {
  /** Starts a request. Its reply is given exactly once, perhaps before this returns. */
  request(request: Request, reply: (encoded: Uint8Array) => void): void;
  /** Records that the connection is being closed for breaking a rule. */
  refuse(refusal: Refusal): void;
  /** The client will send no more, so its requests stop waiting for news. */
  end(): void;
  close(): void;
}

/** The broker's side of one handle. */
export interface Endpoint {
  /** The socket's folder, relative to where sockets are kept. */
  readonly socketDirectory: string;
  /** Whose quotas its connections use. */
  readonly account: string;
  readonly maxFrame: number;
  /** Whether it is the human's, and so may use the file descriptors that are reserved. */
  readonly isPrivileged: boolean;
  connect(): Session;
}

export interface Listeners {
  /** The path of the socket at a place. Nothing else is in its folder, so the folder can be mounted. */
  getPath(socketDirectory: string): string;
  /** Starts listening, unless it already is. Rejects with `quota-exceeded` if file descriptors are short. */
  open(endpoint: Endpoint): Promise<void>;
  /** Stops listening and removes the socket. Its connections get a moment to hear `revoked`, then are closed. */
  close(
    socketDirectory: string,
    options?: { /** For a handle that will come back, whose folder may be mounted. */ keepFolder?: boolean },
  ): void;
}
