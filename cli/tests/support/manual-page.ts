import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** The fenced blocks of a page of the manual that are in this language. */
export function listCodeBlocks(page, language) {
  const text = readFileSync(join(import.meta.dirname, '../../../docs', page), 'utf8');
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, block]) => block);
}

/** The commands of a page's `console` blocks, each with the lines that the page shows under it. */
export function listConsoleSteps(page) {
  const entries = listCodeBlocks(page, 'console').flatMap((block) => block.split(/^\$ /m).slice(1));
  return entries.map((entry) => {
    const [command] = /^.*<<'EOF'\n[\s\S]*?^EOF$|^(.*\\\n)*.*/m.exec(entry);
    return { command, shown: entry.slice(command.length).match(/\S.*/g) ?? [] };
  });
}

const collapseWhitespace = (text) => text.replace(/\s+/g, ' ');

/** Fails unless the output has the shown lines, in their order. `…` stands for any text. */
function assertShows(output, shown, command) {
  let rest = collapseWhitespace(output);
  for (const piece of shown.flatMap((line) => collapseWhitespace(line).split('…'))) {
    const at = rest.indexOf(piece.trim());
    assert.ok(at >= 0, `The page shows "${piece}" for \`${command}\`, which printed:\n${output}`);
    rest = rest.slice(at + piece.trim().length);
  }
}

/** Someone who types a page's commands into one shell: its folder and its variables carry over. */
export class ShellSession {
  constructor(testEnv, directory) {
    this.env = testEnv.env;
    this.state = testEnv.write('reader', `cd '${directory}'`);
  }

  /**
   * Runs a step, which must print what the page shows. It must succeed, unless its comment says that it fails or is
   * refused. One whose comment says "later" is repeated until it shows that.
   */
  async follow(step) {
    const tries = /#.*later/.test(step.command) ? 120 : 1;
    for (let tried = 1; ; tried++) {
      try {
        return await this.#run(step);
      } catch (error) {
        if (tried === tries) throw error;
        await sleep(1000);
      }
    }
  }

  async #run({ command, shown }) {
    const keep = `trap '{ export -p; echo "cd \\"$PWD\\""; } >${this.state}' EXIT`;
    const script = `exec 2>&1; . ${this.state}; ${keep}; set -ae -o pipefail\n${command}`;
    const [error, output] = await new Promise((resolve) => {
      const options = { env: this.env, timeout: 240_000 };
      execFile('bash', ['--norc', '-c', script], options, (...ended) => resolve(ended)).stdin.end();
    });
    if (process.env.SHOW_STEPS) console.log(`$ ${command}\n${output}`);
    const isToFail = /# (fails|refused)/.test(command);
    assert.equal(Boolean(error), isToFail, `\`${command}\` exited with ${error?.code ?? 0}:\n${output}`);
    assertShows(output, shown, command);
    return output;
  }
}
