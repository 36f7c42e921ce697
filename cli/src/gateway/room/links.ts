import { randomBytes } from 'node:crypto';

/** Creates a guest's identifier, which is both its MCP session id and the last segment of its personal link. */
export const createGuestSecret = () => randomBytes(24).toString('base64url');
export const isSecret = (text: string) => /^[\w-]{32}$/.test(text);

export interface LinkTarget {
  secret?: string;
  isLive: boolean;
  query: string;
}

/** The room's URL and its sub-paths. */
export class RoomLinks {
  readonly origin: string;
  /** The Host header allowlist, which prevents DNS rebinding. */
  readonly hostnames: string[];
  /** The URL's path, without a trailing slash. */
  readonly #path: string;

  constructor(
    readonly room: string,
    listening: string,
  ) {
    const { origin, hostname, pathname } = new URL(room);
    this.origin = origin;
    this.hostnames = [hostname, new URL(listening).hostname, 'localhost', '127.0.0.1', '[::1]'];
    this.#path = pathname.replace(/\/+$/, '');
  }

  personal(secret: string): string {
    return `${this.origin}${this.#path}/guest/${secret}`;
  }

  get frontPagePath(): string {
    return new URL(this.room).pathname;
  }

  get eventStreamPath(): string {
    return `${this.#path}/live`;
  }

  /** Accepts `url` with or without the room's path prefix, because a reverse proxy may strip it. */
  resolve(url: string): LinkTarget | undefined {
    const [path = '', query = ''] = url.split('?', 2);
    const subpath = `${path}/`.startsWith(`${this.#path}/`) ? path.slice(this.#path.length) : path;
    const [match, live, secret] = /^(?:\/(live)|\/guest\/([^/]+))?\/?$/.exec(subpath) ?? [];
    if (match === undefined || (secret !== undefined && !isSecret(secret))) return undefined;
    return { secret, isLive: live !== undefined, query };
  }
}
