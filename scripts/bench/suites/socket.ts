// Reads and synced sends over the socket, beside Redis and JetStream.
import { Redis } from 'ioredis';
import { compareUnderLoad, type LoadClient, loadClient } from '../load.ts';
import type { Bench, Row, Suite } from '../measurement.ts';
import { createSlowDiskEnvironment, startEchoServer, startJetStream, startRedis } from '../peers.ts';
import { AGENTS, BODY, startRoomTeam } from '../room-team.ts';

const loadOf = (inFlight: number) => ({ connections: AGENTS, inFlight, ms: 700 });
const labelOf = (inFlight: number) => `${AGENTS} connections${inFlight > 1 ? `, ${inFlight} in flight each` : ''}`;
const aim = (faster: number, goal: number): Row['target'] => ({ faster, goal });

/** usher and Redis on the same kind of disk, and a client of each for reading and for sending. */
async function contenders(bench: Bench, env?: object) {
  const { sockets, room } = await startRoomTeam(bench, env);
  const place = await startRedis(bench, env);
  const setter = new Redis(place);
  await setter.set('card', BODY);
  setter.disconnect();
  const both = (call: string, args: object, ...command: [string, ...string[]]) => ({
    usher: loadClient(bench, { kind: 'usher', sockets, call, args }),
    redis: loadClient(bench, { kind: 'redis', redis: place, command }),
    // usher's client sends one tick's requests together, which ioredis does only if asked.
    batched: loadClient(bench, { kind: 'redis', redis: { ...place, enableAutoPipelining: true }, command }),
  });
  return {
    read: () => both('surface.read', { room, key: 'card' }, 'GET', 'card'),
    send: () => both('room.send', { room, text: BODY }, 'XADD', 'room', '*', 'text', BODY),
    fanOut: () => ({
      usher: loadClient(bench, { kind: 'usherFanOut', sockets: sockets.slice(0, 51), room, body: BODY }),
      redis: loadClient(bench, { kind: 'redisFanOut', redis: place, members: 50, body: BODY }),
    }),
  };
}

type Contenders = Awaited<ReturnType<typeof contenders>>;

async function reads(bench: Bench, { read }: Contenders): Promise<void> {
  const clients = {
    ...read(),
    echo: loadClient(bench, { kind: 'echo', path: await startEchoServer(bench), body: BODY }),
  };
  for (const [inFlight, target] of [
    [1, aim(1, 1.3)],
    [16, aim(1.3, 2)],
  ] as const) {
    const { usher, ...peers } = await compareUnderLoad(clients, loadOf(inFlight), 'perSecond');
    const row = { work: `\`surface.read\` of one key, ${labelOf(inFlight)}`, unit: 'ops/s', usher };
    bench.report({ ...row, peer: ['Redis GET', peers.redis], target });
    bench.report({ ...row, peer: ['Redis GET, batched', peers.batched] });
    bench.report({ ...row, peer: ['a bare socket echo', peers.echo] });
  }
}

async function sends(bench: Bench, { send }: Contenders): Promise<void> {
  const { name, url } = await startJetStream(bench);
  const clients: Record<string, LoadClient> = send();
  if (url) clients.jetStream = loadClient(bench, { kind: 'jetStream', url, body: BODY });
  for (const [inFlight, ofRedis, ofJetStream] of [
    [1, aim(0.6, 1), aim(2.5, 4)],
    [16, aim(1, 2), aim(6, 10)],
  ] as const) {
    const figures = await compareUnderLoad(clients, loadOf(inFlight), 'perSecond');
    const row = {
      work: `a synced \`room.send\`, ${labelOf(inFlight)}`,
      unit: 'ops/s',
      usher: figures.usher ?? Number.NaN,
    };
    bench.report({ ...row, peer: ['Redis XADD', figures.redis ?? Number.NaN], target: ofRedis });
    bench.report({ ...row, peer: ['Redis XADD, batched', figures.batched ?? Number.NaN] });
    bench.report({ ...row, peer: [name, figures.jetStream ?? Number.NaN], target: ofJetStream });
  }
}

async function fansOut(bench: Bench, { fanOut }: Contenders, where: string, target?: Row['target']): Promise<void> {
  const { usher, redis: peer } = await compareUnderLoad(fanOut(), { connections: 1, inFlight: 1, ms: 700 }, 'p50Ms');
  bench.report({
    work: `one synced send to 50 waiting members${where}`,
    unit: 'ms',
    usher,
    peer: ['Redis XREAD', peer],
    target,
  });
}

async function onSlowDisk(bench: Bench): Promise<void> {
  const slow = await contenders(bench, createSlowDiskEnvironment(bench));
  const [{ batched: _, ...writers }, readers] = [slow.send(), slow.read()];
  for (const [inFlight, target] of [
    [1, aim(1.2, 1.7)],
    [16, undefined],
  ] as const) {
    const { usher, redis: peer } = await compareUnderLoad(writers, loadOf(inFlight), 'perSecond');
    const work = `a synced \`room.send\` on a 2 ms disk, ${labelOf(inFlight)}`;
    bench.report({ work, unit: 'ops/s', usher, peer: ['Redis XADD', peer], target });
  }

  const whileWriting =
    (name: 'usher' | 'redis'): LoadClient =>
    async (load) => {
      const [read, written] = await Promise.all([readers[name](load), writers[name]({ ...load, connections: 8 })]);
      if (written.p50Ms < 2) throw new Error(`The disk of ${name} was not slowed.`);
      return read;
    };
  const mixed = { usher: whileWriting('usher'), redis: whileWriting('redis') };
  const { usher, redis: peer } = await compareUnderLoad(mixed, { connections: 1, inFlight: 1, ms: 700 }, 'p50Ms');
  const work = "a read's median while 8 others write to a 2 ms disk";
  bench.report({ work, unit: 'ms', usher, peer: ['Redis GET', peer], target: aim(10, 40) });
  await fansOut(bench, slow, ' on a 2 ms disk');
}

const socket: Suite = async (bench) => {
  const fast = await contenders(bench);
  await reads(bench, fast);
  await sends(bench, fast);
  await fansOut(bench, fast, '', aim(1.5, 2));
  await bench.close();
  await onSlowDisk(bench);
};

export default socket;
