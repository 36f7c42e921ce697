import { on, once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { waitUntil } from './test-environment.ts';

/** A `command` harness that proxies its stdin and stdout to the test. */
const PROXY_HARNESS = `
const socket = require('node:net').connect(process.argv[2]);
const { USHER_AGENT, USHER_SOCKET } = process.env;
socket.write(JSON.stringify({ address: USHER_AGENT.split('/')[1], socket: USHER_SOCKET, pid: process.pid }) + '\\n');
process.stdin.pipe(socket, { end: false });
process.stdin.on('end', () => process.exit(0));
socket.pipe(process.stdout, { end: false });
socket.on('close', () => process.exit(7));
`;

/** Real launched runs, in which the test acts as each agent's model. */
export class ScriptedRuns {
  /** Every turn that any agent was given, in order. */
  turns = [];
  /** The team-file keys of a scripted role. */
  harness;
  human;
  #consumedTurns = new Set();
  #scripts = new Map();

  constructor(t, testEnv) {
    this.testEnv = testEnv;
    const path = join(testEnv.dir, 'proxy.sock');
    const command = JSON.stringify([process.execPath, testEnv.write('proxy.cjs', PROXY_HARNESS), path]);
    this.harness = `harness: command, command: ${command}, sandbox: none`;
    const server = createServer((socket) => this.#serve(socket).catch(() => {})).listen(path);
    t.after(() => server.close());
  }

  /** Applies a team file in which each of `roles` is scripted. Each value has additional keys for its role. */
  async up(roles, extraYaml = '') {
    const lines = Object.entries(roles).map(([name, keys]) => {
      return `  ${name}: {${[this.harness, /can:/.test(keys) ? '' : 'can: [send, read_team]', keys].filter(Boolean).join(', ')}}`;
    });
    const team = await this.testEnv.up(`team: t\nroles:\n${lines.join('\n')}\n${extraYaml}\n`);
    this.human = team.human;
    return team;
  }

  /** Answers every turn of an address with what `script` returns. */
  scriptTurns(address, script) {
    this.#scripts.set(address, script);
  }

  /** Waits for the next unconsumed turn of `address`, and returns it. */
  async waitForTurn(address) {
    const turn = await waitUntil(() =>
      this.turns.find((candidate) => candidate.address === address && !this.#consumedTurns.has(candidate)),
    );
    this.#consumedTurns.add(turn);
    return turn;
  }

  async sendAsHuman(to, text, extraArgs = {}) {
    return (await this.human.call('message.send', { to, text, ...extraArgs })).seq;
  }

  /** Returns the human's mail, as `FROM: TEXT` strings. */
  async readHumanMail() {
    const messages = [];
    for (let page = { next: 0, more: true }; page.more; ) {
      page = await this.human.call('inbox.read', { after: page.next, peek: true });
      messages.push(...page.messages.map(({ from, text }) => `${from}: ${text}`));
    }
    return messages;
  }

  async readStates() {
    return Object.fromEntries((await this.human.call('run.list')).agents.map(({ address, state }) => [address, state]));
  }

  waitForState(address, state) {
    return waitUntil(async () => (await this.readStates())[address] === state);
  }

  /** Waits until no agent is in a turn or has mail that would start one. */
  waitUntilIdle() {
    return waitUntil(async () => {
      const { agents } = await this.human.call('run.list');
      return agents.every(({ state, mail }) => /asleep|manual|held/.test(state) || (state === 'idle' && mail === 0));
    });
  }

  async #serve(socket) {
    socket.on('error', () => {});
    const gone = once(socket, 'close').catch(() => {});
    const report = (event) => socket.write(`${JSON.stringify(event)}\n`);
    let run = null;
    for await (const [line] of on(
      createInterface({ input: socket }).on('error', () => {}),
      'line',
    )) {
      const value = JSON.parse(line);
      if (!run) {
        const client = await this.testEnv.connect(value.socket);
        run = { ...value, gone, report, call: client.call.bind(client), crash: () => socket.destroy() };
        continue;
      }
      const turn = {
        ...run,
        ...value,
        texts: value.messages.map(({ text }) => text),
        end: (text = '') => report({ text }),
      };
      this.turns.push(turn);
      const script = this.#scripts.get(run.address);
      if (script) turn.end(await script(turn));
    }
  }
}
