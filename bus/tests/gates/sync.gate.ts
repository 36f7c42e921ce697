// SIGKILL leaves the page cache, so no crash test can show that a write was synced. The system calls can.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { decodeFrame, FrameReader } from '../../src/protocol/frame.ts';
import { startDaemon } from '../support/daemon.ts';
import { TestEnvironment } from '../support/test-environment.ts';

const TEAM = 'team: t\nroles:\n  bot: {can: [send, read_team], sandbox: none, sends_per_minute: 100000}';
const SENDER_COUNT = 8;
const MESSAGES_PER_SENDER = 25;
const MARKER_PATTERN = /mark-\d+-\d+-end/g;
const WAL_FRAME_HEADER = 24;

/** A preload script that makes the daemon reply without waiting for its syncs. */
const EARLY_REPLY_PRELOAD = `const fs = require('node:fs');
const { fdatasync } = fs;
fs.fdatasyncSync = (fd) => fdatasync(fd, () => {});
fs.fdatasync = (fd, done) => setImmediate(done, fs.fdatasyncSync(fd) ?? null);
require('node:module').syncBuiltinESMExports();`;

const decodeHex = (text) => Buffer.from(text.replaceAll('\\x', ''), 'hex');

/** Yields each traced system call twice, in time order: when it begins, and when it has succeeded. */
function* parseSyscalls(trace) {
  const callByThread = new Map();
  for (const line of trace.split('\n')) {
    const [, thread, name, fd, path] = /^(\d+) +(?:(\w+)\((\d+)<(.*?)>|<\.\.\. )/.exec(line) ?? [];
    if (name) {
      const bytes = Buffer.concat([...line.matchAll(/"(.*?)"/g)].map(([, hex]) => decodeHex(hex)));
      callByThread.set(thread, { name, fd, path: decodeHex(path).toString(), bytes });
      yield { ...callByThread.get(thread), edge: 'begin', thread };
    }
    if (thread && /\) += \d+/.test(line)) yield { ...callByThread.get(thread), edge: 'end', thread };
  }
}

/** Counts the replies that show a message, and as `early` those sent before a sync begun after its commit had ended. */
function analyzeTrace(trace, textBySeq) {
  const [written, committed, synced] = [new Set(), new Set(), new Set()];
  const syncing = new Map();
  const readers = new Map();
  const counts = { replies: 0, early: 0, syncs: 0 };
  let isCommit = false;
  for (const { name, edge, thread, fd, path, bytes } of parseSyscalls(trace)) {
    if (path?.endsWith('usher.db-wal') && /sync/.test(name)) {
      if (edge === 'begin') syncing.set(thread, [...committed]);
      else for (const text of syncing.get(thread)) synced.add(text);
      if (edge === 'end') counts.syncs++;
    } else if (path?.endsWith('usher.db-wal') && edge === 'end') {
      // SQLite writes a header and then its page. The header of a commit's last page has the size of the file.
      if (bytes.length === WAL_FRAME_HEADER) isCommit = bytes.readUInt32BE(4) > 0;
      else {
        for (const text of bytes.toString('latin1').match(MARKER_PATTERN) ?? []) written.add(text);
        if (isCommit) for (const text of written) committed.add(text);
      }
    } else if (path?.startsWith('socket:') && edge === 'begin' && bytes[0] === 0) {
      const reader = readers.get(fd) ?? new FrameReader(Number.POSITIVE_INFINITY);
      readers.set(fd, reader);
      reader.push(bytes);
      for (let payload = reader.next(); payload; payload = reader.next()) {
        for (const { seq } of decodeFrame(payload).flatMap(([, , result]) => result?.messages ?? result ?? [])) {
          if (!textBySeq.has(seq)) continue;
          counts.replies++;
          if (!synced.has(textBySeq.get(seq))) counts.early++;
        }
      }
    }
  }
  return counts;
}

/** Sets up a team, and restarts its daemon under strace. */
async function startTracedDaemon(t, options, preload) {
  const testEnv = new TestEnvironment(t);
  const untracedDaemon = startDaemon(testEnv);
  await untracedDaemon.ready;
  const team = await testEnv.up(TEAM);
  const { socket } = await team.agent('bot');
  await untracedDaemon.kill('SIGTERM');
  const file = join(testEnv.dir, 'trace');
  const env = preload ? ['-E', `NODE_OPTIONS=--require ${testEnv.write('preload.cjs', preload)}`] : [];
  const daemon = startDaemon(testEnv, ['strace', '-f', '-y', '-xx', '-s', '70000', '-o', file, ...options, ...env]);
  await daemon.ready;
  return { testEnv, daemon, file, socket, human: await testEnv.connect(team.socket) };
}

/** Sends on several connections while the human waits for the mail. Each sync is slowed, so that writes overlap it. */
async function sendAndRead(t, preload) {
  const calls = 'trace=pwrite64,write,writev,fsync,fdatasync';
  const options = ['-e', calls, '-e', 'inject=fsync,fdatasync:delay_enter=5000'];
  const { testEnv, daemon, file, socket, human } = await startTracedDaemon(t, options, preload);
  const textBySeq = new Map();
  const senders = Array.from({ length: SENDER_COUNT }, async (_, senderIndex) => {
    const bot = await testEnv.connect(socket);
    for (let i = 0; i < MESSAGES_PER_SENDER; i++) {
      const text = `mark-${senderIndex}-${i}-end`;
      textBySeq.set((await bot.call('message.send', { to: 'human', text })).seq, text);
    }
  });
  let readCount = 0;
  let page = {};
  while (readCount < SENDER_COUNT * MESSAGES_PER_SENDER) {
    page = await human.call('inbox.read', { after: page.next, wait: 50 });
    readCount += page.messages.length;
  }
  await Promise.all(senders);
  await testEnv.stop();
  await daemon.gone;
  const counts = analyzeTrace(readFileSync(file, 'latin1'), textBySeq);
  t.diagnostic(JSON.stringify(counts));
  assert.equal(counts.replies, 2 * SENDER_COUNT * MESSAGES_PER_SENDER);
  return counts;
}

test('neither a sender nor a reader hears of a message before it is synced', async (t) => {
  assert.equal((await sendAndRead(t)).early, 0);
});

test('the same check catches a daemon that replies while it syncs', async (t) => {
  const { early, syncs } = await sendAndRead(t, EARLY_REPLY_PRELOAD);
  assert.ok(early > 0 && syncs > 0);
});

test('a sync that fails is never acknowledged, and ends the daemon', async (t) => {
  const options = ['-e', 'trace=fdatasync', '-e', 'inject=fdatasync:error=EIO'];
  const { testEnv, daemon, socket } = await startTracedDaemon(t, options);
  const bot = await testEnv.connect(socket);
  await assert.rejects(bot.call('message.send', { to: 'human', text: 'in doubt' }), { name: 'Disconnected' });
  assert.deepEqual(await daemon.gone, [1, null]);
  assert.match(daemon.faults().join(), /could not be synced/);
});
