// The team that the tests of every call use, as it is or grown large. Its daemon is the built one.
import type { Database } from 'better-sqlite3';
import type { Client } from '#bus/protocol/client.ts';
import type { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import type { Bench } from './measurement.ts';
import { BODY } from './room-team.ts';
import { generateLinkedNotes } from './vaults.ts';

export type Caller = Client & { socket: string };

export interface AuthorizationFixture {
  testEnv: TestEnvironment;
  human: Client;
  bob: Caller;
  createCaller(kind: string, address?: string): Promise<Caller>;
  openEmptyRoom(creator: Client, more: object): Promise<string>;
  createUniqueName(): string;
  db: Database;
}

interface Support {
  AuthorizationFixture: {
    open(
      bench: Bench,
      edit: (file: { roles: Record<string, object> }) => void,
      testEnv: TestEnvironment,
    ): Promise<AuthorizationFixture>;
  };
  buildExampleArgs(scene: AuthorizationFixture, call: string, caller: Caller): Promise<Record<string, unknown>>;
  EXAMPLES: Record<string, unknown>;
}

// Tests have no types, so they are loaded where the type checker doesn't follow.
const load = (file: string) => import(`../../bus/tests/trust/${file}.ts`);
export const support: Support = { ...(await load('authorization-fixture')), ...(await load('examples')) };

export const SIZES = {
  small: { agents: 0, events: 1000, notes: 10 },
  large: { agents: 1000, events: 1_000_000, notes: 10_000 },
};

/** `bob` makes the events: half in the human's room `hall`, and half as mail to the agents. */
export async function createSizedTeam(
  bench: Bench,
  { agents, events, notes }: typeof SIZES.small,
): Promise<AuthorizationFixture> {
  const names = Array.from({ length: agents }, (_, i) => `agent${i}`);
  const edit = ({ roles }: { roles: Record<string, object> }) => {
    for (const name of names) roles[name] = { definition: 'pm', sandbox: 'none', launches: ['bob'] };
    for (const name of ['ann', 'bob']) Object.assign(roles[name] as object, { sends_per_minute: 1e9 });
  };
  const scene = await support.AuthorizationFixture.open(bench, edit, bench.createEnvironment());
  for (const name of names) await scene.createCaller('launch', name);
  for (const [path, text] of generateLinkedNotes(notes)) scene.testEnv.write(`vault/Harbor/Notes/${path}`, text);
  await scene.human.call('library.sync', { project: 'books' });
  const room = await scene.openEmptyRoom(scene.human, { name: 'hall', sends_per_minute: 1e9 });
  const { code } = await scene.human.call('room.invite', { room, role: 'member' });
  await scene.bob.call('room.join', { token: (await scene.bob.call('room.preview', { code: String(code) })).token });
  for (let sent = 0; sent < events; sent += 1000) {
    const pairs = Array.from({ length: 500 }, (_, i) => [
      scene.bob.call('room.send', { room, text: BODY }),
      scene.bob.call('message.send', { to: names[i] ?? 'lander', text: BODY }),
    ]);
    await Promise.all(pairs.flat());
  }
  return scene;
}
