import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, connect, Disconnected } from '#bus/protocol/client.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { encodeValue } from '#bus/protocol/frame.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { RUN_LIMITS } from '#bus/protocol/limits/runs.ts';

const RETRY_MS = 50;

/** A connection to one handle that is made anew when it is lost, since a session outlives a restart of the daemon. */
export class ReconnectingClient {
  #client: Promise<Client> | undefined;

  constructor(
    private readonly socket: string | undefined,
    first: Client,
  ) {
    this.#trackConnection(Promise.resolve(first));
  }

  /** Rejects only with a `Refusal`. A request that was cut off is sent again only if it changes nothing. */
  async request(name: string, args: object, isRepeatable = false): Promise<unknown> {
    checkFits(name, args);
    const client = await (this.#client ?? this.#trackConnection(this.#reconnect()));
    try {
      return await client.request(name, args);
    } catch (error) {
      if (!(error instanceof Disconnected)) throw error;
      await client.closed;
      if (isRepeatable) return this.request(name, args);
      const advice = 'Check whether it took effect before you repeat it.';
      throw new Refusal('unavailable', `The connection to usher was lost before the answer came. ${advice}`);
    }
  }

  #trackConnection(connecting: Promise<Client>): Promise<Client> {
    this.#client = connecting;
    const forget = () => {
      this.#client = undefined;
    };
    connecting.then((client) => client.closed.then(forget), forget);
    return connecting;
  }

  async #reconnect(): Promise<Client> {
    for (const until = Date.now() + RUN_LIMITS.reconnectMs; Date.now() < until; await sleep(RETRY_MS)) {
      const client = await connect(this.socket).catch(() => undefined);
      if (client) return client;
    }
    const explanation = 'the team is down, or this handle was revoked';
    throw new Refusal('unavailable', `usher cannot be reached: ${explanation}. Nothing was sent. Tell the human.`);
  }
}

/** The broker hangs up on a frame that is too long, which would cut off the other calls in flight. */
function checkFits(name: string, args: object): void {
  const { length } = encodeValue([Number.MAX_SAFE_INTEGER, name, args]);
  if (length <= LIMITS.frame) return;
  const limits = `A request may be ${LIMITS.frame} bytes, and a text ${LIMITS.text}`;
  throw new Refusal('invalid-request', `This request is ${length} bytes. ${limits}. Shorten it, or send it in parts.`);
}
