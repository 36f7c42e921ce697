import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { USHER, waitUntil } from '../../../bus/tests/support/test-environment.ts';

let count = 0;

/** A shell in a real terminal, on a tmux server of its own, where `usher` is the built one. */
export class Pane {
  constructor(t, testEnv, { columns = 100, rows = 30, env = {} } = {}) {
    const socket = join(testEnv.dir, `tmux-${++count}`);
    const options = { env: { ...testEnv.env, ...env, PS1: '$ ' }, cwd: testEnv.dir, encoding: 'utf8' };
    this.tmux = (...args) => execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...args], options);
    const rc = testEnv.write('bashrc', `PS1='$ '; usher() { '${process.execPath}' '${USHER}' "$@"; }`);
    this.tmux('new-session', '-d', '-x', `${columns}`, '-y', `${rows}`, 'bash', '--rcfile', rc);
    const server = Number(this.variable('pid'));
    // By then the world may be gone, and the socket with it.
    t?.after(() => process.kill(server));
  }

  get text() {
    return this.tmux('capture-pane', '-p');
  }

  /** With its colours, as escapes. */
  get painted() {
    return this.tmux('capture-pane', '-p', '-e');
  }

  variable(name) {
    return this.tmux('display-message', '-p', `#{${name}}`).trim();
  }

  press(...keys) {
    this.tmux('send-keys', ...keys);
  }

  type(text) {
    this.tmux('send-keys', '-l', '--', text);
  }

  paste(text) {
    this.tmux('set-buffer', '--', text);
    this.tmux('paste-buffer', '-p');
  }

  run(line) {
    this.type(line);
    this.press('Enter');
  }

  resize(columns, rows) {
    this.tmux('resize-window', '-x', `${columns}`, '-y', `${rows}`);
  }

  /** Waits until the screen matches, or passes a test. @returns the screen */
  async shows(expected) {
    const matches = expected instanceof RegExp ? (text) => expected.test(text) : expected;
    const look = () => [this.text].find(matches);
    return waitUntil(look, 30_000).catch(() => assert.fail(`The screen never showed ${expected}:\n${this.text}`));
  }
}
