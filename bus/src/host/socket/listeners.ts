import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import type { Server } from 'node:net';
import { dirname, join } from 'node:path';
import type { Logger } from '../../ports/host.ts';
import type { Endpoint, Listeners } from '../../ports/listeners.ts';
import { getSocketDirectory } from '../../protocol/socket-directory.ts';
import { findDescriptorShortage } from '../descriptors.ts';
import { ClientQuota } from './client-quota.ts';
import { Connection } from './connection.ts';
import { createDirectServer } from './server.ts';
import { getSocketPath } from './socket-path.ts';

interface Listener {
  server: Server;
  listening: Promise<unknown>;
  connections: Set<Connection>;
  account: string;
}

/** A Unix socket for each handle. Only the holder of the home's lock may make this, since it removes old sockets. */
export class SocketListeners implements Listeners {
  readonly #listeners = new Map<string, Listener>();
  readonly #accounts = new Map<string, { account: ClientQuota; listeners: number }>();

  constructor(
    private readonly root: string,
    private readonly logger: Logger,
  ) {}

  getPath(place: string): string {
    return getSocketPath(this.root, place);
  }

  async open(endpoint: Endpoint): Promise<void> {
    const listener = this.#listeners.get(endpoint.socketDirectory) ?? this.#listen(endpoint);
    try {
      await listener.listening;
    } catch (error) {
      this.close(endpoint.socketDirectory);
      throw error;
    }
  }

  close(place: string, { keepFolder: keepDirectory = false } = {}): void {
    const listener = this.#listeners.get(place);
    this.#listeners.delete(place);
    listener?.server.close(() => this.#releaseAccount(listener.account));
    for (const connection of listener?.connections ?? []) connection.linger();
    if (!keepDirectory) rmSync(dirname(this.getPath(place)), { recursive: true, force: true });
  }

  closeAll(): void {
    for (const place of this.#listeners.keys()) this.close(place, { keepFolder: true });
  }

  /** Removes the sockets of handles that a killed daemon had just revoked, or had not yet made. */
  removeStrays(exists: (handle: string) => boolean): void {
    const directory = join(this.root, getSocketDirectory({ kind: 'launch', id: '' }));
    for (const id of existsSync(directory) ? readdirSync(directory) : []) {
      if (!exists(id)) rmSync(join(directory, id), { recursive: true, force: true });
    }
  }

  /** An account goes with the last connection of its last socket, or each passing guest would leave one behind. */
  #releaseAccount(account: string): void {
    const shared = this.#accounts.get(account);
    if (shared && --shared.listeners === 0) this.#accounts.delete(account);
  }

  #listen(endpoint: Endpoint): Listener {
    const shortage = !endpoint.isPrivileged && findDescriptorShortage();
    if (shortage) throw shortage;
    const path = this.getPath(endpoint.socketDirectory);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    rmSync(path, { force: true });
    const shared = this.#accounts.get(endpoint.account) ?? { account: new ClientQuota(), listeners: 0 };
    this.#accounts.set(endpoint.account, shared);
    shared.listeners++;
    const connections = new Set<Connection>();
    const server = createDirectServer((socket) => {
      const connection = new Connection(socket, endpoint, shared.account);
      connections.add(connection);
      socket.on('close', () => connections.delete(connection));
    });
    server.on('error', (err) => this.logger.error({ err, place: endpoint.socketDirectory }, 'a listener failed'));
    const listening = once(server.listen(path), 'listening').then(() => chmodSync(path, 0o600));
    const listener = { server, listening, connections, account: endpoint.account };
    this.#listeners.set(endpoint.socketDirectory, listener);
    return listener;
  }
}
