import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Tool } from '#bus/broker/table.ts';
import { type Client, connect } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { startHeartbeat } from '#bus/protocol/heartbeat.ts';
import type { RoomFeed } from './feed.ts';

const RETRY_MS = 200;

/** The connection to the gateway's own handle. It reconnects after a daemon restart, or `usher down` and `up`. */
export class BrokerConnection {
  /** Undefined while the team is unreachable. */
  client: Client | undefined;
  tools: readonly Tool[] = [];
  #isClosed = false;

  constructor(
    private readonly socket: string,
    private readonly feed: RoomFeed,
    private readonly log: (line: string) => void,
  ) {}

  async attach(): Promise<void> {
    const client = startHeartbeat(await connect(this.socket), 'share.describe', () => 'Try `usher status`.');
    try {
      this.tools = (await client.call('share.attach')).tools;
      await this.feed.load(client);
    } catch (error) {
      client.close();
      throw error;
    }
    this.client = client;
    if (this.#isClosed) await this.close();
  }

  /** Follows the room, reconnecting as needed, until `close`. Throws if the handle is revoked. */
  async stayAttached(): Promise<void> {
    while (this.client) {
      const explanation = await this.feed.follow(this.client).catch(getErrorMessage);
      if (this.#isClosed) return;
      this.client.close();
      this.client = undefined;
      this.feed.clear();
      await this.#reconnect(explanation);
    }
  }

  async #reconnect(explanation: string): Promise<void> {
    for (let attempt = 0; !this.client && !this.#isClosed; attempt++) {
      await sleep(RETRY_MS);
      // A handle's directory persists while its team is down, and is deleted on revocation.
      if (!existsSync(dirname(this.socket)))
        throw new Error("The gateway's handle was revoked, so sharing has stopped.");
      if (attempt === 0) this.log(`Guest requests are rejected until the team is back. ${explanation}`);
      await this.attach().catch(() => {});
    }
    if (this.client) this.log('The team is back.');
  }

  /** Releases the handle if the team is reachable. Otherwise the next `usher share` of the room removes it. */
  async close(): Promise<void> {
    const { client } = this;
    this.#isClosed = true;
    this.client = undefined;
    await client?.call('share.close').catch(() => {});
    client?.close();
  }
}
