import type { Bench } from './measurement.ts';

export const BODY = 'x'.repeat(200);
export const AGENTS = 64;

/** A daemon whose agents each have a role, a handle and a seat in one room. Only the rates differ from the defaults. */
export async function startRoomTeam(bench: Bench, env?: object) {
  const names = Array.from({ length: AGENTS }, (_, i) => `agent${i}`);
  const testEnv = bench.createEnvironment();
  Object.assign(testEnv.env, env);
  const team = await testEnv.up(
    JSON.stringify({
      team: 'bench',
      roles: Object.fromEntries(names.map((name) => [name, { can: ['rooms'], sandbox: 'none' }])),
      rooms: {
        hall: {
          preset: 'swarm',
          sends_per_minute: 1e9,
          members: Object.fromEntries(names.map((name) => [name, 'helper'])),
        },
      },
    }),
  );
  const sockets: string[] = [];
  for (const name of names) sockets.push((await team.agent(name)).socket);
  const { room } = await team.human.call('room.show', { room: 'hall' });
  await team.human.call('surface.write', { room, key: 'card', text: BODY });
  return { ...team, sockets, room };
}
