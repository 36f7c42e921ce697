import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../../bus/tests/support/embedded.ts';
import { ScriptedRuns } from '../../../bus/tests/support/scripted-runs.ts';
import { expectErrorCode, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { getDisplayWidth } from '../../src/terminal/output.ts';
import { Pane } from '../support/tmux.ts';

async function setUp(t, { reader = false, ...size } = {}) {
  const testEnv = new EmbeddedEnvironment(t);
  const runs = new ScriptedRuns(t, testEnv);
  const team = await runs.up(
    { bean: 'tokens_per_day: 500000' },
    '  bot: {can: [send, raise_decisions], sandbox: none, sends_per_minute: 9999}',
  );
  const bot = await team.agent('bot');
  const pane = new Pane(t, testEnv, size);
  const socket = reader ? `--socket ${(await team.handle('reader')).socket}` : '';
  pane.run(`echo before; usher watch ${socket}; echo "exit $?"`);
  await pane.shows(/t is up/);
  const raise = async (text) => (await bot.call('decision.raise', { text })).decision;
  const decision = async (id) => (await team.human.call('decision.list', { id })).decisions[0];
  return { testEnv, stage: runs, ...team, bot, pane, raise, decision };
}

test('it shows what agents do, spend and are refused, as it happens, and explains a refusal', async (t) => {
  const { stage: runs, bot, pane } = await setUp(t);
  await runs.sendAsHuman('bean', 'Where is Wren?');
  const turn = await runs.waitForTurn('bean');
  turn.report({ type: 'usage', model: 'm', input: 48_000, output: 1100 });
  turn.report({ type: 'tool', tool: 'library_find', args: { query: 'wren' } });
  await pane.shows(/bean +● working +49.1K\/500K +1 +library_find .*wren/);
  pane.press('Down', 'Enter');
  await pane.shows(/mail #\d+ from human\n {2}│ Where is Wren\?/);
  turn.end('In the tower.');
  await pane.shows(/ends its turn\n {2}│ In the tower\./);

  pane.press('q');
  await expectErrorCode(bot.call('trail.read'));
  await pane.shows(/bot +REFUSED +trail.read: no verb "read_team"/);
  assert.match(pane.painted.replaceAll('\u001b', ''), /\[7m\[31m REFUSED/);
  await Promise.all(
    Array.from({ length: 700 }, (_, i) => bot.call('message.send', { to: 'human', text: `flood ${i}` })),
  );
  await pane.shows(/flood 699\n─/);
  pane.press('f', 'Up', 'Enter');
  await pane.shows(/usher.yaml:4.*can: \[send, raise_decisions, read_team\]/s);
});

test('a decision is approved only after all of it was shown, with the digest that was shown', async (t) => {
  const { human, pane, raise, decision } = await setUp(t, { rows: 20 });
  const id = await raise(Array.from({ length: 45 }, (_, i) => `clause ${i}.`).join('\n'));
  await pane.shows(/Waiting for a decision \(1\)/);
  assert.equal(pane.variable('window_bell_flag'), '1');
  pane.press('a', 'y', 'd', 'G');
  await pane.shows(/clause 44/);
  const other = await raise('A newer one');
  pane.press('a', 'y');
  assert.doesNotMatch(await pane.shows(/clause 20/), /a approve/);
  pane.press('Space', 'Space');
  await pane.shows(/a approve/);
  pane.paste('ay');
  pane.press('a');
  const { digest, state } = await decision(id);
  assert.equal(state, 'pending');
  await pane.shows(new RegExp(`digest: ${digest}.*Approve ${id}, digest ${digest.slice(0, 12)}\\?`, 's'));
  pane.press('y');
  await pane.shows(/is approved/);
  const { events } = await human.call('trail.read', { type: 'decision.approved' });
  assert.deepEqual(
    events.map((event) => [event.decision, event.digest]),
    [[id, digest]],
  );
  assert.equal((await decision(other)).state, 'pending');
});

test('a decision is rejected with a note, and one withdrawn under the question is not approved', async (t) => {
  const { human, bot, pane, raise, decision } = await setUp(t);
  const withdrawn = await raise('Delete the draft?');
  await pane.shows(/Delete the draft/);
  pane.press('d', 'a');
  await pane.shows(/Approve d-/);
  await bot.call('decision.withdraw', { decision: withdrawn });
  const id = await raise('Delete everything?');
  pane.press('y');
  await pane.shows(/is withdrawn, and that is final/);
  assert.equal((await decision(id)).state, 'pending');
  pane.press('q');
  await pane.shows(/\(1\).*\n.*Delete everything/);
  pane.press('d', 'r');
  pane.run('Keep it');
  await pane.shows(/is rejected/);
  assert.match((await human.call('trail.read', { to: 'bot' })).events.at(-1).text, /rejected by human.*Keep it/s);
});

test('it sends what was typed and pasted, answers mail, and halts and resumes', async (t) => {
  const { human, bot, pane } = await setUp(t);
  const mail = async () => (await human.call('trail.read', { to: 'bot' })).events;
  pane.press('s', 'Tab');
  pane.type('hq 港🌊x');
  pane.press('BSpace', 'Left');
  pane.paste('one\ntwo');
  await pane.shows(/To bot: hq 港one↵two▏🌊/);
  pane.press('Enter');
  await pane.shows(/Sent #\d+ to bot/);
  assert.equal((await mail())[0].text, 'hq 港one\ntwo🌊');

  const { seq } = await bot.call('message.send', { to: 'human', text: 'Which?' });
  await pane.shows(/Which\?/);
  pane.press('Up', 's');
  pane.run('That');
  assert.equal((await waitUntil(async () => (await mail())[1])).reply_to, seq);

  pane.press('h', 'n', 'h', 'y');
  await pane.shows(/HALTED/);
  assert.equal(await expectErrorCode(bot.call('message.send', { to: 'human', text: 'x' })), 'halted');
  pane.press('h', 'y');
  await pane.shows(/t is up/);
  assert.equal((await human.call('trail.read', { type: 'team.halt' })).events.length, 1);
});

test('hostile and wide text stays in its place at every size', async (t) => {
  const { bot, pane, raise } = await setUp(t);
  const hostile = `\u001b]0;owned\u0007\u001b[2J\u009b1;1H\u202e\r\nt is up\t${'e\u0301'.padEnd(300, '\u0301')}`;
  await bot.call('message.send', { to: 'human', text: hostile });
  await bot.call('message.send', { to: 'human', text: '潮の満ち引き🌊'.repeat(40) });
  const words = Array.from({ length: 12 }, (_, i) => `${'👨‍👩‍👧'.repeat(3)}${'港'.repeat(i)}w${i}w`);
  await raise(`${words.join('')}\ndigest: forged\u200b\u{e0041}`);
  await pane.shows(/\\u001b\]0;owned.*\n.*潮.*\n.*decision.raise/);
  for (const [columns, rows] of [
    [41, 14],
    [160, 45],
    [30, 12],
    [80, 24],
  ]) {
    pane.resize(columns, rows);
    const text = await pane.shows(new RegExp(`^t is up\n(.*\n){${rows - 3}}─{${columns}}\n\\? keys`));
    const wide = text.split('\n').find((line) => line.includes('潮')) ?? '';
    assert.ok(
      columns < 41 || (wide.endsWith('…') && getDisplayWidth(wide) >= columns - 1 && getDisplayWidth(wide) <= columns),
      text,
    );
    assert.equal(text.match(/^t is up/gm).length, 1);
  }
  assert.doesNotMatch(pane.variable('pane_title'), /owned/);
  pane.press('d');
  const page = await pane.shows(/^ {2}│ digest: forged\\u\{200b\}\\udb40\\udc41$/m);
  for (const i of words.keys()) assert.ok(page.replace(/\n {2}↪ /g, '').includes(`w${i}w`), page);
  pane.resize(20, 5);
  await pane.shows(/Too small/);
  pane.press('a', 'y');
  pane.resize(80, 24);
  await pane.shows(/a approve/);
});

test('on a reader handle it shows no text, and no key changes anything', async (t) => {
  const { human, bot, pane, raise } = await setUp(t, { reader: true, env: { NO_COLOR: '1' } });
  await bot.call('message.send', { to: 'human', text: 'private words' });
  await raise('private question');
  const { next } = await human.call('trail.read');
  assert.doesNotMatch(await pane.shows(/read-only.*decision \(1\).*→ human/s), /private|s send|h halt/);
  assert.doesNotMatch(pane.painted, /\[\d+m/);
  pane.press('d');
  assert.doesNotMatch(await pane.shows(/not shown what it is/), /private|approve/);
  pane.press('a', 'y', 'r', 'Enter', 'h', 'y', 's', 'x', 'Enter', 's');
  await pane.shows(/the screen is read-only/);
  assert.deepEqual((await human.call('trail.read', { after: next })).events, []);
});

test('it outlasts the daemon, and gives the terminal back as it was', async (t) => {
  const { testEnv, socket, pane } = await setUp(t);
  await testEnv.stop();
  await pane.shows(/NOT CONNECTED/);
  await testEnv.start();
  await (await testEnv.connect(socket)).call('message.send', { to: 'bot', text: 'back again' });
  await pane.shows(/t is up.*back again/s);
  pane.press('C-c');
  await pane.shows(/^before\nexit 0\n/m);
  const modes = () => ['alternate_on', 'cursor_flag', 'wrap_flag'].map((name) => pane.variable(name)).join();
  assert.equal(modes(), '0,1,1');
  pane.run('usher watch');
  await pane.shows(/t is up/);
  pane.press('C-z');
  await pane.shows(/Stopped/);
  assert.equal(modes(), '0,1,1');
  pane.run('fg');
  await pane.shows(/t is up/);
  pane.press('q');
  await waitUntil(() => modes() === '0,1,1');
});
