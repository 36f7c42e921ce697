import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { NOTIFY_LIMITS } from '../src/protocol/limits/notify.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { expectErrorCode, waitUntil } from './support/test-environment.ts';

const buildTeamFile = (notify) => `team: salt
secrets: [HOOK_KEY]
${notify ? `notify: ${JSON.stringify(notify)}` : ''}
roles:
  bot: {can: [raise_decisions, read_team], sandbox: none}
  judge: {can: [], sandbox: none}
arbiters: {taste: judge}
`;

async function setUp(t, notify) {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.env.HOOK_KEY = 'made-up-hook-key';
  const team = await testEnv.up(buildTeamFile(notify));
  const bot = await team.agent('bot');
  const readFile = (name) => (existsSync(join(testEnv.dir, name)) ? readFileSync(join(testEnv.dir, name), 'utf8') : '');
  const readNotifications = () =>
    readFile('notifications')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const raise = async (text, arbiter?) => (await bot.call('decision.raise', { text, arbiter })).decision;
  const waitForEvents = async (type, count, human = team.human) =>
    waitUntil(async () => {
      const { events } = await human.call('trail.read', { type });
      return events.length >= count && events;
    });
  return { testEnv, ...team, bot, readFile, readNotifications, raise, waitForEvents };
}

test("a waiting decision is told as JSON on standard input, and an agent's text is never run", async (t) => {
  const { testEnv, readFile, readNotifications, raise, waitForEvents } = await setUp(t, [
    'sh',
    '-c',
    'cat >>notifications; echo "$#" >count; env >env',
  ]);
  await raise('For the arbiter alone', 'taste');
  const decision = await raise('$(touch ran) `touch ran`; \u001b[2J 港');
  await waitForEvents('notify.sent', 1);
  const summary = '$(touch ran) `touch ran`; \\u001b[2J 港';
  const [{ expires, ...event }, ...others] = readNotifications();
  const text = `bot asks for decision ${decision}: ${summary}`;
  assert.deepEqual(event, {
    event: 'decision',
    team: 'salt',
    decision,
    kind: 'question',
    from: 'bot',
    summary,
    text,
    waiting: 1,
  });
  assert.ok(Date.parse(expires) > Date.now());
  assert.deepEqual([others, readFile('count'), existsSync(join(testEnv.dir, 'ran'))], [[], '0\n', false]);
  assert.match(readFile('env'), /^HOOK_KEY=/m);
  assert.doesNotMatch(readFile('env'), /touch/);
});

test('a decision that predates the command is notified, and a restart notifies nothing twice', async (t) => {
  const { testEnv, socket, readNotifications, raise, waitForEvents } = await setUp(t, undefined);
  assert.match((await testEnv.usher(['notify'])).stderr, /no `notify` command/);
  const decision = await raise('Early');
  await testEnv.apply(buildTeamFile('cat >>notifications'), 'usher.yaml');
  await waitForEvents('notify.sent', 1);
  await testEnv.stop();
  await testEnv.start();
  assert.deepEqual(await testEnv.json(['notify']), { sent: true });
  await waitForEvents('notify.sent', 2, await testEnv.connect(socket));
  assert.deepEqual(
    readNotifications().map((event) => event.decision ?? event.event),
    [decision, 'test'],
  );
});

test('past its rate events wait, and one that is settled meanwhile is left out', async (t) => {
  const { testEnv, human, bot, readNotifications, raise, waitForEvents } = await setUp(t, 'cat >>notifications');
  const ids = [];
  for (let i = 0; i < NOTIFY_LIMITS.perMinute + 2; i++) ids.push(await raise(`Question ${i}`));
  await waitForEvents('notify.sent', NOTIFY_LIMITS.perMinute);
  assert.equal(await expectErrorCode(human.call('notify.test')), 'rate-limited');
  await bot.call('decision.withdraw', { decision: ids.splice(-2, 1)[0] });
  testEnv.clock.skip(61_000);
  await waitForEvents('notify.sent', ids.length);
  assert.deepEqual(
    readNotifications().map(({ decision }) => decision),
    ids,
  );
});

test('a failure is logged, mailed once and shown in the status, and the event is tried again', async (t) => {
  const notify = 'test -e fixed || { echo "no display for $HOOK_KEY" >&2; exit 7; }; cat >>notifications';
  const { testEnv, human, bot, handle, readNotifications, raise, waitForEvents } = await setUp(t, notify);
  const decision = await raise('Ship it?');
  await waitForEvents('notify.failed', 1);
  testEnv.clock.skip(NOTIFY_LIMITS.retryMs);
  const failures = await waitForEvents('notify.failed', 2);
  assert.equal(failures[0].text, 'It exited with code 7. no display for [withheld: secret-detected]');
  const { messages } = await human.call('inbox.read');
  assert.equal(messages.filter((message) => message.class === 'BLOCK').length, 1);
  assert.match((await testEnv.usher(['status'])).stdout, /`notify` command is failing.*\n.*code 7/);
  assert.equal((await testEnv.usher(['notify'])).code, 1);
  const others = [await bot.call('trail.read'), await (await handle('reader')).call('team.status')];
  assert.doesNotMatch(JSON.stringify(others), /no display/);

  testEnv.write('fixed', '');
  testEnv.clock.skip(NOTIFY_LIMITS.retryMs);
  await waitForEvents('notify.sent', 1);
  assert.equal(readNotifications()[0].decision, decision);
  assert.doesNotMatch((await testEnv.usher(['status'])).stdout, /notify/);
});

test('a command that hangs is killed with what it started, and a missing one is named', async (t) => {
  const { testEnv, human, readFile, raise, waitForEvents } = await setUp(t, 'sleep 600 & echo $! >pid; wait');
  await raise('Ship it?');
  const pid = (await waitUntil(() => readFile('pid'))).trim();
  testEnv.clock.skip(NOTIFY_LIMITS.timeoutMs);
  assert.match((await waitForEvents('notify.failed', 1))[0].text, /had not ended after 20 s/);
  await waitUntil(() => !existsSync(`/proc/${pid}`) || /\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8')));
  await testEnv.apply(buildTeamFile(['./missing.sh']), 'usher.yaml');
  assert.match((await human.call('notify.test')).failure, /missing.sh could not be started \(ENOENT\)/);
});
