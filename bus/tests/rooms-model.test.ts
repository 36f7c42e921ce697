import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { getTeamName, RoomModel } from './support/room-model.ts';
import { openTestRoom, readDecision, readRoomEvents, resolveDecision, startTwoTeams } from './support/rooms.ts';

const ROLES = {
  boss: { can: ['send', 'invite', 'revoke', 'request_actions', 'vote'] },
  door: { can: ['send', 'invite', 'vote'], invites: 'any' },
  member: { can: ['send', 'request_actions', 'vote'] },
  mute: { can: [] },
};
const [CREATOR, ...OTHERS] = ['home/ann', 'home/bob', 'home/bob:two', 'home/cat', 'away/eve'];
const ALL_MEMBERS = [CREATOR, ...OTHERS];
const toAcceptsList = (isAccepting) => (isAccepting ? ['request_actions'] : []);

/** A room in a real daemon and its reference model. Each step runs against both, and the outcomes must be equal. */
class ModelComparison {
  model = new RoomModel(ROLES, CREATOR, 'boss');
  wrongCodeCount = 0;

  async setUp(t) {
    const { testEnv, home, away, ann, bob, cat, eve } = await startTwoTeams(t);
    const agents = [ann, bob, await home.agent('bob:two'), cat, eve].map(({ socket }, i) => [ALL_MEMBERS[i], socket]);
    this.sockets = new Map([...agents, ['home', home.socket], ['away', away.socket]]);
    this.testEnv = testEnv;
    this.room = await openTestRoom(ann, { roles: ROLES, creator_role: 'boss', sends_per_minute: 1000 });
    await this.connect();
  }

  async connect() {
    this.clients = {};
    for (const [address, socket] of this.sockets) this.clients[address] = await this.testEnv.connect(socket);
  }

  /** @param modelEntries the model's list whose last entry stores the result, which has the real code or id */
  async assertSameOutcome(name, expected, request, modelEntries) {
    const [actual, result] = await request.then(
      (value) => [undefined, value],
      (error) => [error.code ?? error],
    );
    assert.equal(actual, expected, name);
    if (result && modelEntries?.length > 0) modelEntries.at(-1).real ??= result;
    this.observedOutcomes.add(`${name} ${actual ?? 'ok'}`);
  }

  call(address, name, args, expected, modelEntries) {
    return this.assertSameOutcome(name, expected, this.clients[address].call(name, args), modelEntries);
  }

  async assertSameState() {
    const { model, room, clients } = this;
    const { members } = await clients.home.call('room.show', { room });
    assert.deepEqual(
      new Map(members.map(({ member, ...seat }) => [member.includes('/') ? member : `home/${member}`, seat])),
      new Map(
        [...model.seats].map(([address, { role, accepts }]) => [address, { role, accepts: toAcceptsList(accepts) }]),
      ),
    );
    for (const address of [...model.seats.keys(), ...model.readsUpTo.keys()]) {
      const texts = (await readRoomEvents(clients[address], room)).flatMap(
        ({ type, text }) => (type !== 'remove' && text) || [],
      );
      assert.deepEqual(texts, model.texts.slice(0, model.readsUpTo.get(address)), address);
    }
    for (const { real, from, state } of model.decisions) {
      assert.equal((await readDecision(clients[from], real.decision)).state, state);
    }
  }
}

/** Builds the steps. They favor arguments that can succeed, since a history of refusals would reach few states. */
function createSteps(comparison, pick) {
  const { model, room } = comparison;
  const pickBiased = (likely, candidates) =>
    pick(likely.length > 0 && pick([true, true, true, false]) ? likely : candidates);
  const pickMemberWithVerb = (verb) =>
    pickBiased(
      ALL_MEMBERS.filter((address) => !model.findRefusal(address, verb)),
      ALL_MEMBERS,
    );
  const pickDecision = (...kinds) => {
    const candidates = model.decisions.filter(({ kind }) => kinds.includes(kind));
    return pickBiased(
      candidates.filter(({ state }) => state === 'pending'),
      candidates,
    );
  };
  const text = `text ${model.texts.length} ${model.decisions.length}`;
  const join = (address, token, isAccepting = pick([true, true, false])) =>
    comparison.call(
      address,
      'room.join',
      { token: token.real.token, accepts: toAcceptsList(isAccepting) },
      model.join(address, token, isAccepting),
      model.decisions,
    );
  return {
    send: (address = pickMemberWithVerb('send')) =>
      comparison.call(address, 'room.send', { room, text }, model.send(address, text)),
    mint: (
      address = pickMemberWithVerb('invite'),
      role = pick([...Object.keys(ROLES), 'member']),
      uses = pick([undefined, undefined, 1, 2]),
    ) => comparison.call(address, 'room.invite', { room, role, uses }, model.mint(address, role, uses), model.codes),
    revoke: (address = pickMemberWithVerb('revoke'), role = pick([undefined, ...Object.keys(ROLES)])) =>
      comparison.call(address, 'room.revoke', { room, role }, model.revoke(address, role)),
    async enter(
      address = pickBiased(
        ALL_MEMBERS.filter((each) => !model.seats.has(each)),
        ALL_MEMBERS,
      ),
    ) {
      const code = pickBiased(
        model.codes.filter((each) => model.isLive(each)),
        model.codes,
      );
      // The rate limit on wrong codes also depends on real time, so histories stay below it.
      if (!code || comparison.wrongCodeCount === 19) return;
      const refusal = model.preview(address, code);
      await comparison.call(address, 'room.preview', { code: code.real.code }, refusal, model.tokens);
      if (refusal) comparison.wrongCodeCount++;
      else if (pick([true, true, true, false])) await join(address, model.tokens.at(-1));
    },
    join: (token = pick(model.tokens)) => token && join(pickBiased([token.address], ALL_MEMBERS), token),
    leave: (address = pickBiased(OTHERS, [...OTHERS, ...ALL_MEMBERS])) =>
      comparison.call(address, 'room.leave', { room }, model.leave(address)),
    remove: (address = pickBiased([CREATOR], ALL_MEMBERS), member = pickMemberWithVerb()) =>
      comparison.call(address, 'room.remove', { room, member }, model.remove(address, member)),
    consent: (address = pickMemberWithVerb(), isAccepting = pick([true, false])) =>
      comparison.call(
        address,
        'room.consent',
        { room, accepts: toAcceptsList(isAccepting) },
        model.consent(address, isAccepting),
      ),
    request: (address = pickMemberWithVerb('request_actions'), to = pickMemberWithVerb()) =>
      comparison.call(address, 'action.request', { room, to, text }, model.request(address, to, text), model.decisions),
    decide: (decision = pickDecision('request', 'join'), choice = pick(['approve', 'approve', 'approve', 'reject'])) =>
      decision &&
      comparison.assertSameOutcome(
        'decide',
        model.decide(decision, choice),
        resolveDecision(comparison.clients[getTeamName(decision.to)], decision.real.decision, choice),
      ),
    vote: (address = pickMemberWithVerb('vote'), rule = pick(['majority', 'two-thirds', 'unanimous'])) =>
      comparison.call(
        address,
        'vote.open',
        { room, question: text, rule },
        model.openVote(address, rule, text),
        model.decisions,
      ),
    cast: (
      address = pickMemberWithVerb('vote'),
      vote = pickDecision('vote'),
      choice = pick(['approve', 'approve', 'reject', 'abstain']),
    ) =>
      vote &&
      comparison.call(
        address,
        'vote.cast',
        { decision: vote.real.decision, choice },
        model.cast(address, vote, choice),
      ),
    wait() {
      model.minutes += 8;
      comparison.testEnv.clock.skip(8 * 60_000);
      comparison.wrongCodeCount = 0;
    },
    async restart() {
      await comparison.testEnv.stop();
      await comparison.testEnv.start();
      await comparison.connect();
      await comparison.assertSameState();
    },
  };
}

const WEIGHTS = {
  send: 6,
  mint: 8,
  revoke: 2,
  enter: 14,
  join: 4,
  leave: 3,
  remove: 3,
  consent: 5,
  request: 8,
  decide: 9,
  vote: 4,
  cast: 12,
  wait: 2,
  restart: 1,
};
const step = fc.tuple(
  fc.constantFrom(...Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name))),
  fc.array(fc.nat(9999), { minLength: 8, maxLength: 8 }),
);

test('random histories agree with an independent model of the rules', async () => {
  const observedOutcomes = new Set();
  const property = fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 250, size: 'max' }), async (history) => {
    const cleanUps = [];
    const comparison = Object.assign(new ModelComparison(), { observedOutcomes });
    try {
      await comparison.setUp({ after: (cleanUp) => cleanUps.push(cleanUp) });
      for (const [name, numbers] of history) {
        let numberIndex = 0;
        await createSteps(comparison, (options) => options[numbers[numberIndex++] % options.length])[name]();
      }
      await comparison.assertSameState();
    } finally {
      for (const cleanUp of cleanUps) await cleanUp();
    }
  });
  const { SEED = 4, RUNS = 30 } = process.env;
  await fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), unbiased: true, endOnFailure: true });

  const requiredOutcomes = {
    'room.join': ['ok', 'code-invalid', 'conflict'],
    'room.invite': ['ok', 'verb-required'],
    'room.remove': ['ok', 'creator-required'],
    'action.request': ['ok', 'consent-required', 'verb-required'],
    decide: ['ok', 'stale', 'consent-required', 'code-invalid'],
    'vote.cast': ['ok', 'stale', 'conflict', 'not-permitted'],
  };
  for (const [name, outcomes] of Object.entries(requiredOutcomes)) {
    for (const outcome of outcomes)
      assert.ok(observedOutcomes.has(`${name} ${outcome}`), `No history had ${name} ${outcome}`);
  }
});
