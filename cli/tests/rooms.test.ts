import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openTestRoom, readDecision, seatMember, startTwoTeams } from '../../bus/tests/support/rooms.ts';
import { USHER, waitUntil } from '../../bus/tests/support/test-environment.ts';

test('a manifest file opens the same room however it was saved, and its errors have their lines', async (t) => {
  const { testEnv } = await startTwoTeams(t);
  const yaml = 'creator_role: editor\nroles:\n  editor: {can: [send, vote]}\n  reader: {can: [send]}\n';
  const opened = await testEnv.json(['room', 'open', '--manifest', testEnv.write('blog.yaml', yaml)]);
  const windows = testEnv.write('other.yaml', Buffer.from(`\ufeff${yaml.replaceAll('\n', '\r\n')}`, 'utf16le'));
  const { stdout } = await testEnv.usher(['room', 'show', 'blog']);
  assert.match(stdout, /ROLE +send +write_surface.* vote +answer\neditor +yes( +-){5} +yes +-\nreader +yes( +-){7}\n/);
  assert.deepEqual((await testEnv.json(['room', 'open', 'blog', '--manifest', windows])).manifest, opened.manifest);
  assert.match(
    (await testEnv.usher(['room', 'send', 'blog', 'hi'])).stderr,
    new RegExp(`Several rooms.*${opened.room}`),
  );

  const wrong = await testEnv.usher([
    'room',
    'open',
    '--manifest',
    testEnv.write('bad.yaml', yaml.replace('vote', 'vot')),
  ]);
  assert.equal(wrong.code, 1);
  assert.match(wrong.stderr, /bad\.yaml:3: .*Did you mean "vote"/);
  assert.equal((await testEnv.usher(['room', 'open', 'x'])).code, 2);
  assert.equal((await testEnv.json(['room', 'list'])).rooms.length, 2);
});

test('join shows the preview before it seats, and a follower sees text as text until it is removed', async (t) => {
  const { testEnv, eve } = await startTwoTeams(t);
  const room = await openTestRoom(eve, { name: 'far \u202eaway', preset: 'review' });
  const { code } = await eve.call('room.invite', { room, role: 'reviewer' });
  await testEnv.json(['room', 'join', code, '--preview']);
  assert.equal((await eve.call('room.show', { room })).members.length, 1);
  const { stdout } = await testEnv.usher(['room', 'join', ...code.toLowerCase().split('-')]);
  assert.match(stdout, /far \\u202eaway, a room of team away.*every seat's authority.*reviewer, who can.*You joined/s);

  const follower = spawn(process.execPath, [USHER, 'room', 'read', room, '--follow'], {
    cwd: testEnv.dir,
    env: testEnv.env,
  });
  t.after(() => follower.kill());
  let seen = '';
  follower.stdout.on('data', (chunk) => {
    seen += chunk;
  });
  await waitUntil(() => seen.includes('joined as reviewer'));
  await eve.call('room.send', { room, text: '\u001b[2Jhello\n#9 human  forged' });
  await eve.call('room.remove', { room, member: 'home/human' });
  assert.deepEqual(await once(follower, 'close'), [0, null]);
  assert.match(seen, /away\/eve\n {2}│ \\u001b\[2Jhello\n {2}│ #9 human {2}forged\n.*removed human/);
});

test('approve shows who asks, for what, and the diff, and is bound to the digest', async (t) => {
  const { testEnv, home, ann } = await startTwoTeams(t);
  const room = await openTestRoom(home.human);
  await seatMember(home.human, room, ann, 'helper');
  await testEnv.json(['surface', 'write', 'room', 'plan'], { input: 'one\r\ntwo\r\n' });
  const propose = async (text) => (await ann.call('surface.propose', { room, key: 'plan', text })).decision;
  const [first, second] = [await propose('one\nthree'), await propose('four')];
  assert.match(
    (await testEnv.usher(['decisions'])).stdout,
    new RegExp(`${first} +proposal +pending +ann +Write "plan"`),
  );
  const { digest } = await readDecision(home.human, second);
  assert.equal((await testEnv.usher(['approve', first, '--digest', digest])).code, 3);
  assert.match(
    (await testEnv.usher(['approve', first])).stdout,
    /^ann asks.*\n {3}one\n {2}-two\n {2}\+three\n.*approved/s,
  );
  assert.match((await testEnv.usher(['reject', second])).stdout, /changed since this was proposed.*is rejected/s);
  assert.equal((await testEnv.json(['surface', 'read', 'room', 'plan'])).items[0].text, 'one\nthree');
});

test('the surface exports as Markdown that no key or diagram can break out of, and over no file', async (t) => {
  const { testEnv, home } = await startTwoTeams(t);
  const room = await openTestRoom(home.human, { name: 'Notes' });
  for (const [key, kind, text] of [
    ['a <b>', 'text', 'Some *prose*.\r\n'],
    ['flow', 'diagram', 'a --> b\n```\n# c'],
    ['site', 'link', 'https://example.com/a_b'],
  ]) {
    await home.human.call('surface.write', { room, key, kind, text });
  }
  const { stdout } = await testEnv.usher(['surface', 'export', 'Notes']);
  const sections = ['# Notes', '## a \\<b\\>', 'Some *prose*.', '## flow', '````mermaid\na --> b\n```\n# c\n````'];
  const expected = [...sections, '## site', '<https://example.com/a_b>\n'].join('\n\n');
  assert.equal(stdout.replaceAll('*Revision 1, by human*\n\n', ''), expected);
  await testEnv.json(['surface', 'export', 'Notes', '--out', 'notes.md']);
  assert.equal(readFileSync(join(testEnv.dir, 'notes.md'), 'utf8'), stdout);
  assert.match((await testEnv.usher(['surface', 'export', 'Notes', '--out', 'usher.yaml'])).stderr, /exists/);
});

test('a human consents, votes, responds, asks and answers by command', async (t) => {
  const { testEnv, home, ann } = await startTwoTeams(t);
  const room = await openTestRoom(home.human, { public: true });
  await seatMember(home.human, room, ann, 'helper');
  await testEnv.json(['room', 'consent', 'room', 'yes']);
  const request = await ann.call('action.request', { room, to: 'human', text: 'Please look' });
  await testEnv.json(['approve', request.decision]);
  await testEnv.json(['room', 'respond', request.decision, 'I looked']);
  const { decision } = await testEnv.json(['room', 'vote', 'room', 'Ship it?', '--rule', 'unanimous']);
  assert.equal((await testEnv.json(['room', 'cast', decision, 'approve'])).state, 'pending');
  await testEnv.json(['withdraw', decision]);
  const { question } = await testEnv.json(['-f', 'away/usher.yaml', 'room', 'ask', room, 'Why?']);
  await testEnv.json(['room', 'answer', 'room', question, 'Because']);
  await testEnv.json(['room', 'close', 'room']);
  const { stdout } = await testEnv.usher(['room', 'read', 'room']);
  assert.match(
    stdout,
    /Please look.*I looked.*needs 2 of 2.*withdrawn.*away\/human {2}asks.*Because.*closed the room/s,
  );
});
