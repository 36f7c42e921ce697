import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { BLOG } from '../../../bus/tests/support/share.ts';
import { TestEnvironment, USHER } from '../../../bus/tests/support/test-environment.ts';

/** Runs `usher share` until `stop` is called or the test `t` ends. */
export async function startSharing(t, testEnv, args) {
  const child = spawn(process.execPath, [USHER, '--json', 'share', ...args], { cwd: testEnv.dir, env: testEnv.env });
  const errors = [];
  child.stderr.on('data', (chunk) => errors.push(chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, stderr: errors.join('') }));
  const stop = (signal) => {
    child.kill(signal);
    return ended;
  };
  t.after(() => stop());
  const failed = ended.then(({ stderr }) => Promise.reject(new Error(`usher share ended: ${stderr}`)));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), failed]);
  return { ...JSON.parse(line), pid: child.pid, ended, stop };
}

/** A team with a public blog that its human created, and a permanent code for readers. */
export async function startBlogTeam(t, manifest = {}) {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up('team: saltmarsh\nroles:\n  poster: {can: [rooms], sandbox: none}');
  const { room } = await team.human.call('room.open', { ...BLOG, ...manifest });
  const { code } = await team.human.call('room.invite', { room, role: 'reader', permanent: true });
  return { testEnv, team, human: team.human, room, code };
}

/** The official client at a link. `use` gives a tool's result, and rejects with its refusal as `expectRefusal` takes it. */
export async function connectGuest(t, url, { headers = {}, mode = 'legacy' } = {}) {
  const client = new Client({ name: 'guest', version: '1' }, { versionNegotiation: { mode } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  t.after(() => client.close());
  async function use(name, args = {}) {
    const { isError, content } = await client.callTool({ name, arguments: args });
    const value = JSON.parse(content[0].text);
    if (!isError) return value;
    throw Object.assign(new Error(value.message), { name: 'Refusal', toJSON: () => value });
  }
  const join = async (code) => use('room_join', { token: (await use('room_preview', { code })).token });
  return { client, use, join };
}
