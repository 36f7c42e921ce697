import type { Client } from '#bus/protocol/client.ts';
import { ROOM_LIMITS } from '#bus/protocol/limits/rooms.ts';
import { type Bench, measureInterleaved, measureMedianMs, type Suite } from '../measurement.ts';

const TEAM = 'team: bench\nroles:\n  bot: {can: [rooms, read_team], sandbox: none}';
const PAGE = 50;

/** A room on a daemon of its own. */
async function openRoom(bench: Bench) {
  const team = await bench.createEnvironment().up(TEAM);
  const host = await team.agent('bot');
  const { room } = await host.call('room.open', { name: 'bench', preset: 'swarm', sends_per_minute: 1e9 });
  const send = (to?: string) => host.call('room.send', { room, to, text: 'The tide turns at a quarter past four.' });
  return { team, host, room, send };
}

async function roomWithEvents(bench: Bench, count: number) {
  const { host, room, send } = await openRoom(bench);
  for (let sent = 0; sent < count; sent += 1000) await Promise.all(Array.from({ length: 1000 }, () => send()));
  return async () => {
    // The newest page is another one after each send, so none is served from the cache of pages.
    await send();
    return measureMedianMs(async () => {
      const { events } = await host.call('room.read', { room, last: PAGE });
      if (events.length !== PAGE) throw new Error(`The page has ${events.length} events.`);
    });
  };
}

async function roomWithSeats(bench: Bench, count: number) {
  const { team, host, room, send } = await openRoom(bench);
  const { code = '' } = await host.call('room.invite', { room, role: 'helper' });
  const join = async (member: Client) =>
    member.call('room.join', { token: (await member.call('room.preview', { code })).token });
  const members: Client[] = [];
  while (members.length < count - 1) {
    const member = await team.agent(`bot:t${members.length}`);
    await join(member);
    members.push(member);
  }
  return {
    /** One send, until every member that waits for it has it. */
    async reachAll() {
      const { seq: after } = await send();
      const waits = members.map((member) => member.call('room.read', { room, after, wait: 50 }));
      // Requests start in order, so each wait has begun once a later request on its connection is answered.
      await Promise.all(members.map((member) => member.call('room.read', { room, after })));
      const ms = await measureMedianMs(async () => {
        const [{ seq }, pages] = await Promise.all([send(), Promise.all(waits)]);
        if (pages.some(({ next }) => next !== seq)) throw new Error('A member missed the message.');
      });
      return ms / members.length;
    },
    send: () => measureMedianMs(() => send(), 200),
  };
}

const rooms: Suite = async (bench) => {
  const [few, full] = [await roomWithSeats(bench, 50), await roomWithSeats(bench, ROOM_LIMITS.seats)];
  const sends = await measureInterleaved(9, { full: full.send, few: few.send });
  bench.report({
    work: 'a send to a room with all of its 1,000 seats taken',
    unit: 'ms',
    usher: sends.full,
    peer: ['with 50', sends.few],
    target: { atMost: 1.5 },
  });
  const reaches = await measureInterleaved(15, { full: full.reachAll, few: few.reachAll });
  bench.report({
    work: 'a send reaching every waiting seat of 1,000, for each seat',
    unit: 'ms',
    usher: reaches.full,
    peer: ['of 50', reaches.few],
  });

  const [small, large] = [await roomWithEvents(bench, 1000), await roomWithEvents(bench, 1_000_000)];
  const pages = await measureInterleaved(300, { large, small });
  bench.report({
    work: 'the newest page of a room with a million events',
    unit: 'ms',
    usher: pages.large,
    peer: ['with a thousand', pages.small],
    target: { atMost: 1.5 },
  });
};

export default rooms;
