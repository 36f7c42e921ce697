// The servers that usher is held against. Each runs in a process of its own, and syncs a write before it answers.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { waitUntil } from '../../bus/tests/support/test-environment.ts';
import type { Bench } from './measurement.ts';

export function readPeerVersion(program: string): string | undefined {
  return spawnSync(program, ['--version'], { encoding: 'utf8' }).stdout?.match(/\d+\.\d+\.\d+/)?.[0];
}

/** The environment in which each of a server's syncs takes 2 ms longer. */
export function createSlowDiskEnvironment(bench: Bench): { LD_PRELOAD: string } {
  const library = join(bench.createEnvironment().dir, 'slow-disk.so');
  execFileSync('cc', ['-shared', '-fPIC', '-O2', '-o', library, join(import.meta.dirname, 'slow-disk.c')]);
  return { LD_PRELOAD: library };
}

/** Redis on a Unix socket, with an ACL user. @returns options for ioredis */
export async function startRedis(bench: Bench, env?: object) {
  const testEnv = bench.createEnvironment();
  const path = join(testEnv.dir, 'redis.sock');
  const settings = `port 0
unixsocket ${path}
dir ${testEnv.dir}
save ""
appendonly yes
appendfsync always
auto-aof-rewrite-percentage 0
user default off
user bench on >bench ~* &* +@all -@admin`;
  await bench.serve(path, 'redis-server', [testEnv.write('redis.conf', settings)], { ...process.env, ...env });
  return { path, username: 'bench', password: 'bench' };
}

/** NATS with JetStream on loopback, as it has no Unix socket. @returns its name, and its URL unless it is missing */
export async function startJetStream(bench: Bench): Promise<{ name: string; url?: string }> {
  const version = readPeerVersion('nats-server');
  if (!version) return { name: 'JetStream (nats-server is missing)' };
  const canSync = version.localeCompare('2.10', 'en', { numeric: true }) >= 0;
  const testEnv = bench.createEnvironment();
  const settings = `listen: "127.0.0.1:-1"
ports_file_dir: "${testEnv.dir}"
log_file: "${testEnv.dir}/nats.log"
authorization { user: bench, password: bench }
jetstream { store_dir: "${testEnv.dir}" ${canSync ? ', sync_interval: always' : ''} }`;
  await bench.serve(join(testEnv.dir, 'nats.log'), 'nats-server', ['-c', testEnv.write('nats.conf', settings)]);
  const ports = await waitUntil(() => {
    const file = readdirSync(testEnv.dir).find((name) => name.endsWith('.ports'));
    return file && readFileSync(join(testEnv.dir, file), 'utf8');
  });
  const name = canSync ? 'JetStream' : `JetStream ${version}, which cannot sync each write`;
  return { name, url: JSON.parse(ports as string).nats[0] };
}

/** A Node server that sends back what it gets, which is as fast as a Node server on a socket can be. */
export async function startEchoServer(bench: Bench): Promise<string> {
  const path = join(bench.createEnvironment().dir, 'echo.sock');
  await bench.serve(path, process.execPath, [...process.execArgv, join(import.meta.dirname, 'echo.ts'), path]);
  return path;
}
