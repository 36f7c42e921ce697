import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { fillLog } from '../../bus/tests/support/fill.ts';
import { USHER } from '../../bus/tests/support/test-environment.ts';

const TEAM = 'team: salt\nroles:\n  bot: {can: [send], sandbox: none}';

test('usher log --json gives every row once, to a slow reader, in less memory than the log takes', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.up(TEAM);
  await testEnv.stop();
  const rows = 120_000;
  fillLog(join(testEnv.home, 'store/usher.db'), { team: 'salt', rows, addresses: ['bot'] });
  await testEnv.start();
  const args = ['--max-old-space-size=16', USHER, 'log', '--json'];
  const child = spawn(process.execPath, args, {
    cwd: testEnv.dir,
    env: testEnv.env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  t.after(() => child.kill());
  await sleep(2000);
  const { events } = JSON.parse(await text(child.stdout));
  assert.equal(events.length, rows + 1);
  assert.ok(events.every(({ seq, text }, i) => seq === i + 1 && (i === 0 || text === `Old mail, number ${i - 1}.`)));
});

test("a person's view leaves out the routine rows, unless they are asked for", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(TEAM);
  for (const text of ['first', 'second', 'third']) {
    const bot = await team.agent('bot');
    await bot.call('message.send', { to: 'human', text });
    await team.human.call('handle.revoke', { id: bot.id });
  }
  const shown = async (...args) =>
    (await testEnv.usher(['log', ...args])).stdout.match(/first|second|third|role\.claim/g);
  assert.deepEqual(await shown(), ['first', 'second', 'third']);
  assert.deepEqual(await shown('-n', '2'), ['second', 'third']);
  assert.equal((await shown('--all')).length, 6);
  assert.equal((await shown('--type', 'role')).length, 3);
});

test('a search far back in the log finds its rows, and lets other requests through meanwhile', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  for (let i = 0; i < 3; i++) {
    await (await testEnv.up(TEAM)).human.call('team.resume');
    await testEnv.stop();
    fillLog(join(testEnv.home, 'store/usher.db'), { team: 'salt', rows: LIMITS.scan + 100, addresses: ['bot'] });
  }
  const { human } = await testEnv.up(TEAM);
  const all = (await testEnv.json(['log', '--type', 'team.resume'])).events;
  assert.equal(all.length, 3);
  assert.deepEqual((await testEnv.json(['log', '--type', 'team.resume', '-n', '2'])).events, all.slice(1));
  const search = human.call('trail.read', { type: 'refusal', last: 1 }).then(() => 'search');
  assert.equal(await Promise.race([search, human.call('session.describe').then(() => 'other')]), 'other');
  await search;
});
