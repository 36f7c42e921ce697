// How each server is driven: through the Node client that its users would take.
import { once } from 'node:events';
import { createConnection } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { connect as connectNats } from '@nats-io/transport-node';
import { Redis, type RedisOptions } from 'ioredis';
import type * as UsherClient from '#bus/protocol/client.ts';
import { openWithSharedBuffer } from '#bus/protocol/direct-reads.ts';

type RedisAddress = Pick<RedisOptions, 'path' | 'username' | 'password' | 'enableAutoPipelining'>;

/** What is done again and again. `sockets` has one agent's handle for each connection. */
export type LoadTarget =
  | { kind: 'usher'; sockets: string[]; call: string; args: object }
  | { kind: 'redis'; redis: RedisAddress; command: [name: string, ...args: string[]] }
  | { kind: 'jetStream'; url: string; body: string }
  | { kind: 'echo'; path: string; body: string }
  | { kind: 'usherFanOut'; sockets: string[]; room: string; body: string }
  | { kind: 'redisFanOut'; redis: RedisAddress; members: number; body: string };

export interface Requester {
  /** What must happen before each request, and isn't timed. */
  prepare?(): Promise<void>;
  request(): Promise<unknown>;
}

const BUILT_CLIENT = 'usher/client';
const { connect }: typeof UsherClient = await import(BUILT_CLIENT);

/** A request lasts from a send until the sender has its reply and every member that was waiting has the message. */
function createFanOutRequester(
  members: (() => Promise<unknown>)[],
  send: (text: string) => Promise<unknown>,
  body: string,
): Requester {
  let waits: Promise<unknown>[] = [];
  let [count, text] = [0, ''];
  return {
    async prepare() {
      text = String(++count).padEnd(body.length, body);
      waits = members.map((wait) => wait());
      await sleep(4);
    },
    async request() {
      const [, ...got] = await Promise.all([send(text), ...waits]);
      if (got.some((each) => each !== text)) throw new Error('A member got something in place of the message.');
    },
  };
}

/** Opens the connection with this index. */
export async function openRequester(target: LoadTarget, index: number): Promise<Requester> {
  switch (target.kind) {
    case 'usher': {
      const client = await connect(target.sockets[index % target.sockets.length]);
      return { request: () => client.request(target.call, target.args) };
    }
    case 'redis': {
      const redis = new Redis(target.redis);
      const [name, ...args] = target.command;
      return { request: () => redis.call(name, args) };
    }
    case 'jetStream': {
      const nats = await connectNats({ servers: target.url, user: 'bench', pass: 'bench' });
      if (index === 0) await (await jetstreamManager(nats)).streams.add({ name: 'room', subjects: ['room'] });
      const stream = jetstream(nats, { timeout: 60_000 });
      return { request: () => stream.publish('room', target.body) };
    }
    case 'echo':
      return openEcho(target.path, Buffer.from(target.body));
    case 'usherFanOut': {
      const { room, body } = target;
      const [sender, ...members] = await Promise.all(target.sockets.map((socket) => connect(socket)));
      const { next } = await (sender as UsherClient.Client).call('room.read', { room, last: 1 });
      const waits = members.map((member) => {
        let after = next;
        return async () => {
          const page = await member.call('room.read', { room, after, wait: 50 });
          after = page.next;
          return page.events[0]?.text;
        };
      });
      return createFanOutRequester(
        waits,
        (text) => (sender as UsherClient.Client).call('room.send', { room, text }),
        body,
      );
    }
    case 'redisFanOut': {
      const sender = new Redis(target.redis);
      const first = (await sender.xadd('fan', '*', 'text', '')) as string;
      const waits = Array.from({ length: target.members }, () => {
        const member = new Redis(target.redis);
        let after = first;
        return async () => {
          const [id, fields] = (await member.xread('BLOCK', 50_000, 'STREAMS', 'fan', after))?.[0]?.[1][0] ?? [];
          after = id as string;
          return fields?.[1];
        };
      });
      return createFanOutRequester(waits, (text) => sender.xadd('fan', '*', 'text', text), target.body);
    }
  }
}

async function openEcho(path: string, body: Buffer): Promise<Requester> {
  const socket = openWithSharedBuffer((onread) => createConnection({ path, onread }));
  await once(socket, 'connect');
  const waiting: (() => void)[] = [];
  let bytes = 0;
  socket.on('data', (chunk) => {
    for (bytes += chunk.length; bytes >= body.length; bytes -= body.length) waiting.shift()?.();
  });
  return {
    request() {
      if (!socket.writableCorked) {
        socket.cork();
        process.nextTick(() => socket.uncork());
      }
      socket.write(body);
      return new Promise<void>((resolve) => waiting.push(resolve));
    },
  };
}
