import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import { useHarnesses } from '../../../harness/tests/support/harnesses.ts';
import { ScriptedModel } from '../../../harness/tests/support/model.ts';
import { listConsoleSteps, ShellSession } from '../support/manual-page.ts';
import { putUsherOnPath } from '../support/on-path.ts';

/** Types a page's commands into an empty home folder. Claude Code is real, and only its model is scripted. */
async function walkThrough(t, page, script) {
  const testEnv = putUsherOnPath(new TestEnvironment());
  useHarnesses(testEnv, await ScriptedModel.start(t, script));
  testEnv.write('user/.gitconfig', '[user]\nname = Ada\nemail = ada@example.com\n');
  const reader = new ShellSession(testEnv, testEnv.env.HOME);
  t.after(async () => {
    await reader.follow({ command: 'usher down || true', shown: [] });
    await testEnv.close();
  });
  const steps = listConsoleSteps(page);
  assert.ok(steps.length > 10);
  for (const step of steps) await reader.follow(step);
}

/** A script that makes these tool calls in order, each from the results so far, and ends with the last step's words. */
const inOrder = (steps, results) => steps[results.length](...results.map(parsed));
const parsed = (result) => (result.startsWith('{') ? JSON.parse(result) : result);
const tool = (name, args) => ({ tool: name, args });

test("the writer's walk-through does what it says", async (t) => {
  const check = [
    () => tool('library_get', { universe: 'main', path: 'Characters/Mara.md' }),
    () => tool('library_search', { universe: 'main', text: 'Mara swam' }),
    ({ lines }, { results: [{ path, line, text }] }) => ({
      text: `No. Her note says: "${lines[0][1]}"\nBut ${path}, line ${line}, has: "${text}"`,
    }),
  ];
  await walkThrough(t, 'writer.md', ({ results }) => inOrder(check, results));
});

const WORK = `cd slug && git checkout -qb slug
echo 'export const slug = (title) => title.toLowerCase().match(/\\w+/g).join("-");' > slug.js
echo 'import assert from "node:assert"; import { slug } from "./slug.js";
assert.equal(slug("Slack Water"), "slack-water");' > slug.test.js
git add . && git commit -qm 'Add slug'`;

const TURNS = {
  plan: [
    () => tool('read_spec', {}),
    () => tool('task_create', { title: 'Add slug()', text: 'As SPEC.md says, with a test.', assignee: 'coder' }),
    (_, { task }) => ({ text: `The coder has it, as ${task}.` }),
  ],
  build: [
    () => tool('task_update', { task: 't-1', action: 'claim' }),
    () => tool('Bash', { command: WORK }),
    () => tool('working_push', { branch: 'slug', task: 't-1' }),
    (_, __, { commit }) => tool('working_land', { commit, task: 't-1' }),
    () => ({ text: 'It is on its way.' }),
  ],
  review: [
    () => tool('list_decisions', { state: 'pending' }),
    ({ decisions: [{ id, digest }] }) => tool('resolve_decision', { decision: id, digest, choice: 'approve' }),
    () => ({ text: 'Approved.' }),
  ],
  finish: [() => tool('task_update', { task: 't-1', action: 'finish', note: 'Landed.' }), () => ({ text: 'Done.' })],
  report: [() => ({ text: 'slug() has landed on main, with its test.' })],
  wait: [() => ({ text: 'Waiting.' })],
};

function turnFor(role, mail) {
  if (role === 'pm') return /from="human"/.test(mail) ? 'plan' : /Landed\./.test(mail) ? 'report' : 'wait';
  if (role === 'coder') return /ASSIGNMENT/.test(mail) ? 'build' : /\blanded\b/i.test(mail) ? 'finish' : 'wait';
  return /class="DECISION"/.test(mail) ? 'review' : 'wait';
}

test("the engineer's walk-through does what it says", async (t) => {
  await walkThrough(t, 'engineer.md', ({ system, mail, results }) => {
    return inOrder(TURNS[turnFor(/You are `(\w+)`/.exec(system)[1], mail)], results);
  });
});
