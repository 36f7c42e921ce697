import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { joinWithCode, openTestRoom } from './support/rooms.ts';
import { ScriptedRuns } from './support/scripted-runs.ts';
import { openGateway } from './support/share.ts';

const IN_ROOMS = 'can: [send, read_team, rooms]';

/** Opens a public room as the human. `a` and `b` join with ordinary codes, and `stranger` with a permanent one. */
async function setUp(t) {
  const runs = new ScriptedRuns(t, new EmbeddedEnvironment(t));
  const { human, agent } = await runs.up({ a: IN_ROOMS, b: IN_ROOMS, stranger: IN_ROOMS });
  const room = await openTestRoom(human, { public: true });
  const createCode = async (permanent) => (await human.call('room.invite', { room, role: 'helper', permanent })).code;
  const code = await createCode(false);
  for (const address of ['a', 'b']) {
    await runs.sendAsHuman(address, 'Join');
    const turn = await runs.waitForTurn(address);
    await joinWithCode(turn, code);
    turn.end();
  }
  const stranger = await agent('stranger');
  await joinWithCode(stranger, await createCode(true));
  await runs.waitUntilIdle();

  /** Returns the turns that `action` causes, as `ADDRESS: TEXTS` strings. */
  async function listTurnsCausedBy(action) {
    const initialTurnCount = runs.turns.length;
    await action();
    await runs.waitUntilIdle();
    const turns = runs.turns.slice(initialTurnCount);
    return turns.map(({ address, texts }) => `${address}: ${texts}`).sort();
  }
  for (const address of ['a', 'b']) runs.scriptTurns(address, () => '');
  return { runs, human, stranger, room, listTurnsCausedBy };
}

test('room traffic wakes those in `to`, or everyone; the surface and a permanent seat wake nobody', async (t) => {
  const { human, stranger, room, listTurnsCausedBy } = await setUp(t);
  assert.deepEqual(await listTurnsCausedBy(() => human.call('surface.write', { room, key: 'plan', text: 'Dig' })), []);
  assert.deepEqual(await listTurnsCausedBy(() => stranger.call('room.send', { room, text: 'Buy now', to: 'a' })), []);
  assert.deepEqual(await listTurnsCausedBy(() => human.call('room.send', { room, text: 'You', to: 'b' })), ['b: You']);
  assert.deepEqual(await listTurnsCausedBy(() => human.call('room.send', { room, text: 'All' })), ['a: All', 'b: All']);
});

test('an answer in a room reaches the human who set the asker to work, and stops there', async (t) => {
  const { runs, room, listTurnsCausedBy } = await setUp(t);
  const sendToRoom = (turn, text, to) => turn.call('room.send', { room, text, to }).then(() => '');
  runs.scriptTurns('a', (turn) =>
    turn.messages[0].from === 'b' ? `b says ${turn.texts}` : sendToRoom(turn, 'Colour?', 'b'),
  );
  runs.scriptTurns('b', (turn) => sendToRoom(turn, 'green', 'a').then(() => 'I have answered.'));
  assert.deepEqual(await listTurnsCausedBy(() => runs.sendAsHuman('a', 'Ask b')), [
    'a: Ask b',
    'a: green',
    'b: Colour?',
  ]);
  assert.deepEqual(await runs.readHumanMail(), ['a: b says green']);
});

test("a guest's ballot, departure or answer wakes whoever waits for it only within the room's budget", async (t) => {
  const runs = new ScriptedRuns(t, new EmbeddedEnvironment(t));
  const { human } = await runs.up({ a: IN_ROOMS });
  const roles = { host: { can: ['invite'], invites: 'any' }, voter: { can: ['vote', 'answer'] } };
  const room = await openTestRoom(human, { roles, creator_role: 'host', public: true, guest_wakes_per_hour: 1 });
  const { code } = await human.call('room.invite', { room, role: 'voter' });
  const guest = await (await openGateway(runs.testEnv, human, room)).guest();
  await joinWithCode(guest, code);
  await runs.sendAsHuman('a', 'Ask around');
  const turn = await runs.waitForTurn('a');
  await joinWithCode(turn, code);
  const votes = [];
  for (const question of ['One?', 'Two?', 'Three?']) votes.push(await turn.call('vote.open', { room, question }));
  const { question } = await turn.call('room.ask', { room, text: 'Why?' });
  turn.end();
  runs.scriptTurns('a', () => '');
  await runs.waitUntilIdle();

  const reject = ({ decision }) => guest.call('vote.cast', { decision, choice: 'reject' });
  await reject(votes[0]);
  await runs.waitUntilIdle();
  await reject(votes[1]);
  await guest.call('room.answer', { room, question, text: 'Because' });
  await guest.call('room.leave', { room });
  await runs.sendAsHuman('a', 'Well?');
  await runs.waitUntilIdle();
  assert.deepEqual(
    runs.turns.slice(1).map(({ messages }) => messages.map((message) => message.class).join()),
    ['DECISION', 'REACTION,REACTION,REACTION,INFO'],
  );
  assert.match(String(runs.turns[2].texts), /rejected: Two\?.*Because.*rejected: Three\?.*Well\?/s);
});
