import { type Client, connect, Disconnected } from '#bus/protocol/client.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';
import type { BrokerConnection } from './broker-connection.ts';

export interface GuestIdentity {
  secret: string;
  source: string;
}

interface GuestConnection {
  /** The gateway connection that admitted the guest. The guest's handle is revoked when it closes. */
  brokerClient: Client;
  client: Promise<Client>;
  callCount: number;
  idleTimer: NodeJS.Timeout;
}

export const TEAM_UNAVAILABLE_MESSAGE = 'The room is not available now. Try again later.';

/** A pool of connections to the handles of recently active guests. The broker owns guest identity and seats. */
export class GuestPool {
  readonly #connections = new Map<string, GuestConnection>();

  constructor(private readonly broker: BrokerConnection) {}

  /** Makes the call `name`, listed or not, as that guest. Only a `Refusal` is safe to show to the guest. */
  async request(guest: GuestIdentity, name: string, args: object): Promise<unknown> {
    const connection = this.#getConnection(guest);
    if (connection.callCount >= SHARE_LIMITS.guestCalls) {
      throw new Refusal(
        'quota-exceeded',
        `${connection.callCount} of your calls are in progress. Let one finish first.`,
      );
    }
    connection.callCount++;
    try {
      return await (await connection.client).request(name, args);
    } catch (error) {
      // The client's error message contains a host path.
      if (error instanceof Disconnected || (error instanceof Refusal && error.code === 'revoked')) {
        throw new Refusal(
          'unavailable',
          `${TEAM_UNAVAILABLE_MESSAGE} Check whether this call took effect before you repeat it.`,
        );
      }
      throw error instanceof RangeError
        ? new Refusal('invalid-request', 'The arguments are nested too deeply.')
        : error;
    } finally {
      connection.callCount--;
      connection.idleTimer.refresh();
    }
  }

  #getConnection(guest: GuestIdentity): GuestConnection {
    const brokerClient = this.broker.client;
    if (!brokerClient) throw new Refusal('unavailable', TEAM_UNAVAILABLE_MESSAGE);
    const key = `${guest.secret} ${guest.source}`;
    const cached = this.#connections.get(key);
    if (cached?.brokerClient === brokerClient) return cached;

    const admitted = brokerClient.call('share.admit', guest);
    const client = admitted.then(({ socket }) => connect(socket));
    const closeConnection = () => {
      if (this.#connections.get(key) === connection) this.#connections.delete(key);
      clearTimeout(connection.idleTimer);
      client.then((guestClient) => guestClient.close()).catch(() => {});
    };
    const idleTimer = setTimeout(() => connection.callCount === 0 && closeConnection(), SHARE_LIMITS.idleMs).unref();
    const connection: GuestConnection = { brokerClient, client, callCount: 0, idleTimer };
    this.#connections.set(key, connection);
    client
      .then((guestClient) => guestClient.closed)
      .then(closeConnection, closeConnection)
      .then(async () => brokerClient.call('share.release', { id: (await admitted).id }))
      .catch(() => {});
    return connection;
  }

  close(): void {
    for (const { client } of this.#connections.values())
      client.then((guestClient) => guestClient.close()).catch(() => {});
  }
}
