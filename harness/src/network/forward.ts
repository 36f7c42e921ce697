// forward.mjs SETTINGS COMMAND...: runs a command behind loopback ports that lead to the host's Unix sockets.
// It is the launcher's first process in a run, and unlike the code in inside/ it talks to no handle.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, Socket } from 'node:net';
import { constants } from 'node:os';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { killDescendantGroups } from '../sandbox/process-groups.ts';

export interface ForwarderConfig {
  /** Each socket by a made-up host name, which becomes `127.0.0.1:PORT` in the command's arguments and environment. */
  ports: Record<string, string>;
  /** Each socket by the very port at which the command expects it. */
  fixed?: Record<number, string>;
  /** With no sandbox to end everything, this descriptor's end says that whoever started the run is gone. */
  lifeline?: number;
}

async function forwardPort(path: string, port = 0): Promise<number> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ path, allowHalfOpen: true });
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

const [settings = '', ...words] = process.argv.slice(2);
const { ports, fixed = {}, lifeline } = JSON.parse(settings) as ForwarderConfig;
for (const [port, path] of Object.entries(fixed)) await forwardPort(path, Number(port));
const hosts = await Promise.all(
  Object.entries(ports).map(async ([name, path]) => [name, `127.0.0.1:${await forwardPort(path)}`] as const),
);
const substituteHosts = (text = '') => hosts.reduce((done, [name, address]) => done.replaceAll(name, address), text);

// Signals come to the whole process group, and what they mean is the command's affair.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']) process.on(signal, () => {});

const [program = '', ...args] = words.map(substituteHosts);
const env = Object.fromEntries(Object.entries(process.env).map(([name, value]) => [name, substituteHosts(value)]));
let isOrphan = false;
const killAll = () => process.kill(0, 'SIGKILL');
spawn(program, args, { env, stdio: 'inherit' }).on('exit', (code, signal) => {
  if (isOrphan) killAll();
  process.exit(code ?? 128 + constants.signals[signal ?? 'SIGKILL']);
});

if (lifeline !== undefined) {
  const line = new Socket({ fd: lifeline }).on('error', () => {});
  line.resume().on('close', () => {
    isOrphan = true;
    killDescendantGroups(process.pid);
    process.kill(0, 'SIGTERM');
    setTimeout(killAll, LAUNCH_LIMITS.graceMs);
  });
}
