import assert from 'node:assert/strict';
import { chmodSync, mkdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { waitUntil } from '../../../bus/tests/support/test-environment.ts';

const ROLES = `
  coder: {definition: coder, sandbox: none}
  free: {can: [send, read_team, fetch, push, land], sandbox: none}
  reviewer: {definition: reviewer, sandbox: none}
  pm: {definition: pm, sandbox: none}`;

export function buildRepoFixtureFile({ remote = 'origin.git', project = '', roles = '', rest = '' } = {}) {
  return `team: shop\nhuman: ada\n${rest}\nprojects:\n  app: {kind: repo, remote: "${remote}", ${project}}\nroles:${roles || ROLES}\n`;
}

/** The human's checkout `app`, and a bare `origin.git` with the same commit. */
export function seedRepository(testEnv, files = { 'a.txt': 'one\n' }) {
  const first = testEnv.commit('app', files);
  testEnv.git('.', 'clone', '-q', '--bare', 'app', 'origin.git');
  return first;
}

/** Commits in the human's checkout, and pushes to the bare repository. */
export function publishCommit(testEnv, files) {
  testEnv.git('app', 'pull', '-q', '--ff-only', '../origin.git', 'main');
  const commit = testEnv.commit('app', files);
  testEnv.git('app', 'push', '-q', '../origin.git', 'main');
  return commit;
}

export const readBranchTip = (testEnv, directory = 'origin.git') => testEnv.git(directory, 'rev-parse', 'main');

export function installHook(testEnv, name, body) {
  mkdirSync(join(testEnv.dir, 'origin.git/hooks'), { recursive: true });
  chmodSync(testEnv.write(`origin.git/hooks/${name}`, `#!/bin/sh\n${body}\n`), 0o755);
}

/** An agent with no sandbox, so that the test can work in its clone as the agent would. */
export async function createDeveloper(testEnv, team, address) {
  const client = await team.agent(address);
  const directory = relative(testEnv.dir, (await client.call('working.fetch', { project: 'app' })).path);
  const self = {
    client,
    folder: directory,
    call: (name, args) => self.client.call(name, args),
    git: (...args) => testEnv.git(directory, ...args),
    reconnect: async () => {
      self.client = await testEnv.connect(client.socket);
    },
    /** Commits on a branch, which starts at the target unless it is the current one, and pushes it. */
    async push(files, branch = 'work') {
      if (self.git('branch', '--show-current') !== branch) self.git('checkout', '-q', '-B', branch, 'origin/main');
      testEnv.commit(directory, files);
      return (await self.call('working.push', { project: 'app', branch })).commit;
    },
    begin: async (commit) => (await self.call('working.land', { project: 'app', commit })).job,
    /** The mail that says how a job ended. */
    outcome: (job) =>
      waitUntil(async () => {
        const { messages } = await self.call('inbox.read', { after: 0, peek: true });
        return messages.find((mail) => mail.job === job && mail.state !== 'moving');
      }, 60_000),
    land: async (commit) => self.outcome(await self.begin(commit)),
    async lands(commit) {
      const { state, text } = await self.land(commit);
      assert.equal(state, 'landed', text);
    },
  };
  return self;
}

export function waitForLandingDecision(client, job) {
  const find = async () => (await client.call('decision.list')).decisions.find(({ subject }) => subject?.job === job);
  return waitUntil(find, 60_000);
}

export function resolveLandingDecision(client, { id, digest }, choice = 'approve') {
  return client.call('decision.resolve', { decision: id, digest, choice });
}

export async function readEventTypes(client, filter) {
  return (await client.call('trail.read', filter)).events.map(({ type }) => type);
}
