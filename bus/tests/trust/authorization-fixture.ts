import Database from 'better-sqlite3';
import { Home } from '#cli/session/home.ts';
import { ROOM_VERBS } from '../../src/protocol/room-verbs.ts';
import { resolveDecision, seatMember } from '../support/rooms.ts';
import { waitUntil } from '../support/test-environment.ts';
import { createRedirect, createReply, createWebEnvironment } from '../support/web.ts';
import { VERBS } from './rights.ts';

export const buildRole = (can, manifestOverrides = {}) => ({
  can,
  sandbox: 'none',
  sends_per_minute: 100_000,
  ...manifestOverrides,
});

/**
 * Builds a team file with everything that a call can refer to. `ann` has every verb, and `asker` has them under `ask`.
 */
export function buildFixtureTeamFile(name) {
  const universes = {
    harbor: { folders: ['Harbor'], books: { Harbor: 'Harbor/Chapters' } },
    moon: { folders: ['Moon'] },
  };
  const ask = Object.fromEntries(VERBS.filter((verb) => verb !== 'shell').map((verb) => [verb, 'human']));
  return {
    team: name,
    tester: true,
    notify: 'true',
    search: { provider: 'searxng', url: 'http://localhost:8888' },
    projects: {
      books: { kind: 'library', folder: 'vault', universes },
      app: { kind: 'repo', remote: 'origin.git', spec: 'SPEC.md', setup: 'true', gates: ['true'] },
      plan: { kind: 'repo', remote: 'checkout', requirements: 'NEEDS.md' },
    },
    roles: {
      ann: buildRole(VERBS, { launches: ['bob'] }),
      asker: buildRole([], { ask, launches: ['bob'] }),
      bob: buildRole(VERBS, { launches: ['bob'] }),
      lander: buildRole(['fetch', 'push'], { ask: { land: 'technical' } }),
    },
    arbiters: { technical: 'ann' },
  };
}

const ROUTES = {
  '/moved': createRedirect('/page'),
  '/page': createReply('text/plain', 'A page.'),
  '/search': createReply('application/json', JSON.stringify({ results: [] })),
};

/** A real daemon with the teams `home` and `away`, a library, two repositories, and a fake web. */
export class AuthorizationFixture {
  #nameCount = 0;
  #cache = new Map();

  /**
   * @param edit modifies the team file of `home` every time that it is applied
   * @param existingEnv a test environment to use instead. It has no fake web, so no `web` call may be made in it.
   */
  static async open(t, edit = (_file) => {}, existingEnv = undefined) {
    const fixture = new AuthorizationFixture();
    const testEnv = existingEnv ?? (await createWebEnvironment(t, ROUTES)).testEnv;
    Object.assign(fixture, { testEnv, edit });
    testEnv.write('vault/Harbor/Chapters/1.md', 'The tide.\n');
    testEnv.write('vault/Moon/Dust.md', 'Dust.\n');
    testEnv.commit('checkout', { 'SPEC.md': 'A spec.\n', 'NEEDS.md': 'R1 It works.\n' });
    testEnv.git('.', 'clone', '-q', '--bare', 'checkout', 'origin.git');
    const away = {
      team: 'away',
      roles: { ann: buildRole(VERBS, { launches: ['ann'] }) },
      arbiters: { technical: 'ann' },
    };
    fixture.away = await testEnv.up(JSON.stringify(away), 'away/usher.yaml');
    await fixture.up();
    const home = new Home(testEnv.home);
    fixture.control = await testEnv.connect(home.getSocketPath('control'));
    fixture.bob = await fixture.home.agent('bob');
    fixture.db = new Database(home.store, { readonly: true });
    t.after(() => fixture.db.close());
    await fixture.human.call('library.sync');
    return fixture;
  }

  /** Applies the team file of `home`, modified by `change` until the next call. */
  async up(change = (_file) => {}) {
    const file = buildFixtureTeamFile('home');
    this.edit(file);
    change(file);
    const previous = this.human;
    this.home = await this.testEnv.up(JSON.stringify(file));
    this.human = this.home.human;
    if (previous) this.staleClients = [...(this.staleClients ?? []), previous];
  }

  /** Restarts `home` after `team.down`, which closed every connection to it. */
  async restartTeam() {
    await this.up();
    this.staleClients.push(this.bob);
    this.bob = Object.assign(await this.testEnv.connect(this.bob.socket), { socket: this.bob.socket });
  }

  /** Returns a client for a handle of `kind`, with its `address` as a property. */
  async createCaller(kind, address = 'ann') {
    if (kind === 'control') return this.control;
    if (kind === 'human') return Object.assign(await this.testEnv.connect(this.home.socket), { address: 'human' });
    if (kind === 'launch') return Object.assign(await this.home.agent(address), { address });
    if (kind === 'gateway') return this.createGateway(await this.openEmptyRoom(this.bob, { public: true }));
    if (kind === 'guest') return this.createGuest(await this.createCaller('gateway'));
    return Object.assign(await this.home.handle(kind), { address: kind });
  }

  async createGateway(room) {
    const { id, socket } = await this.human.call('share.open', { room });
    return Object.assign(await this.testEnv.connect(socket), { id, room, address: `@gateway:${room}` });
  }

  /** Admits a guest, without a seat. Its `id` is its gateway's, since that is the handle to revoke. */
  async createGuest(gateway) {
    await gateway.call('share.attach');
    const { socket, address } = await gateway.call('share.admit', this.createAdmitArgs());
    return Object.assign(await this.testEnv.connect(socket), { id: gateway.id, room: gateway.room, address, gateway });
  }

  createAdmitArgs() {
    return { secret: this.createUniqueName().padEnd(32, '.'), source: this.createUniqueName() };
  }

  /** Returns a name that this fixture has not returned before. */
  createUniqueName() {
    return `n${++this.#nameCount}`;
  }

  memoize(key, create) {
    if (!this.#cache.has(key)) this.#cache.set(key, create());
    return this.#cache.get(key);
  }

  /** Opens a room as `creator`, whose role `member` has `seatVerbs`. */
  async openEmptyRoom(creator = this.bob, manifestOverrides = {}) {
    const can = this.seatVerbs ?? ROOM_VERBS;
    const roles = { owner: { can: ROOM_VERBS }, member: { can, ...(can.includes('invite') && { invites: 'any' }) } };
    const manifest = { name: this.createUniqueName(), roles, creator_role: 'owner', ...manifestOverrides };
    const opened = await creator.call('room.open', manifest);
    return opened.room ?? (await this.approveAndReadResult(opened)).room;
  }

  /** Returns the room that a guest or gateway `caller` is bound to, or else opens a public room as bob. */
  async getPublicRoom(caller) {
    return caller.room ?? this.openEmptyRoom(this.bob, { public: true });
  }

  /** Opens a room as bob and seats `caller` in it. Both accept requests. A gateway needs no seat. */
  async openRoomWithMember(caller, manifestOverrides) {
    const room = caller.room ?? (await this.openEmptyRoom(this.bob, manifestOverrides));
    if (caller.address.startsWith('@gateway')) return room;
    await this.bob.call('room.consent', { room, accepts: ['request_actions'] });
    const human = caller.address.startsWith('asker') ? this.human : undefined;
    await seatMember(this.bob, room, caller, 'member', { accepts: caller.gateway ? [] : ['request_actions'], human });
    await this.bob.call('room.revoke', { room });
    this.seatedIn = room;
    return room;
  }

  /** Approves a call that is waiting for `decision`. @returns the call's result */
  async approveAndReadResult({ decision }) {
    await resolveDecision(this.human, decision);
    const sql = `SELECT body FROM log WHERE ref = ? AND body LIKE '% was carried out. %'`;
    const { body } = await waitUntil(() => this.db.prepare(sql).get(decision));
    return JSON.parse(body.slice(body.indexOf('{')));
  }

  /** Makes a commit on the branch `work` of an agent's clone, on top of the target. */
  async commitAs(address, project = 'app') {
    const { workspace } = await this.memoize(`clone ${address}`, () =>
      this.human.call('workspace.prepare', { address }),
    );
    const clone = `${workspace.slice(this.testEnv.dir.length)}/${project}`;
    // A role whose `fetch` is under `ask` gets no clone from `workspace.prepare`.
    this.testEnv.git('.', 'init', '-q', '-b', 'main', `.${clone}`);
    this.testEnv.git(
      clone,
      'fetch',
      '-q',
      `${this.testEnv.dir}/${project === 'app' ? 'origin.git' : 'checkout'}`,
      'main',
    );
    this.testEnv.git(clone, 'checkout', '-q', '-B', 'work', 'FETCH_HEAD');
    this.testEnv.git(clone, 'commit', '-q', '--allow-empty', '-m', this.createUniqueName());
  }

  /** Creates a commit and pushes it as bob. @returns the commit id */
  async pushCommit(project = 'app') {
    await this.commitAs('bob', project);
    return (await this.bob.call('working.push', { project, branch: 'work' })).commit;
  }

  get lastSeq() {
    return this.db.prepare('SELECT max(seq) FROM log').pluck().get();
  }

  listRowsAfter(seq) {
    return this.db.prepare('SELECT * FROM log WHERE seq > ?').all(seq);
  }

  listPendingDecisions() {
    return this.db.prepare(`SELECT id, digest, kind, asker FROM decisions WHERE state = 'pending'`).all();
  }

  /** Ends the rooms, decisions and jobs that an example left, except the landing requested by `lander`. */
  async cleanUp() {
    this.seatedIn = undefined;
    for (const client of this.staleClients?.splice(0) ?? []) client.close();
    const rooms = this.db.prepare(`SELECT id FROM rooms WHERE closed IS NULL AND team = 'home'`).pluck().all();
    await Promise.all(rooms.map((room) => this.human.call('room.close', { room })));
    await waitUntil(async () => {
      for (const { id, digest, asker } of this.listPendingDecisions()) {
        if (asker === 'home/lander') continue;
        await this.human.call('decision.resolve', { decision: id, digest, choice: 'reject' }).catch(() => {});
      }
      return !this.db.prepare(`SELECT 1 FROM jobs WHERE address <> 'lander'`).get();
    }, 60_000);
  }
}
