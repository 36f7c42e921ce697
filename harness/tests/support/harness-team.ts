import assert from 'node:assert/strict';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import { useHarnesses } from './harnesses.ts';
import { ScriptedModel } from './model.ts';

/**
 * A model that does as its mail says. `USE tool {json} END` is a tool call, and its last words are then the results.
 * To other mail it answers with the `WORD-x` marks of the whole conversation, which shows what it remembers.
 */
export function replyAsInstructed({ mail, results, entries }) {
  const steps = [...mail.matchAll(/USE (\w+) (\{.*?\}) END/g)];
  const step = steps[results.length];
  if (step) return { tool: step[1], args: JSON.parse(step[2]) };
  if (steps.length > 0) return { text: results.map((result) => result.slice(0, 4000)).join('\n') };
  const said = entries.flatMap(({ role, text }) => (role === 'user' ? (text.match(/WORD-\w+/g) ?? []) : []));
  return { text: `I remember ${said.join(' ').replaceAll('WORD-', '')}.` };
}

export const formatToolInstruction = (tool, args = {}) => `USE ${tool} ${JSON.stringify(args)} END`;

/** How each harness's own shell is asked to run a line. */
export const useShell = (harness, line) =>
  harness === 'codex'
    ? formatToolInstruction('exec_command', { cmd: line })
    : formatToolInstruction(harness === 'pi' ? 'bash' : 'Bash', { command: line });

/** A role for a test to call as, or for a session that usher doesn't launch. */
export const READER = { definition: 'continuity', sandbox: 'none' };

/** Notes whose first page fills a reply. Harnesses count in bytes, characters or tokens, and may quote a result again. */
const LONG_NOTES = { 'Tides.md': '“潮の満ち引き” 7q;7q;7q;'.repeat(2000), 'Quotes.md': '"\\'.repeat(20_000) };

/** Has the model read a full page of each long note, and checks that it got just what the broker gives. */
export async function checkFullPages(model, reader, ask) {
  for (const path of Object.keys(LONG_NOTES)) {
    const args = { universe: 'main', path };
    await ask(formatToolInstruction('library_get', args));
    const page = JSON.stringify(await reader.call('library.get', args));
    assert.ok(Buffer.byteLength(page) > LIMITS.reply - 1024, `the page has only ${Buffer.byteLength(page)} bytes`);
    const [result] = model.calls.findLast(({ results }) => results.length > 0).results;
    assert.ok(result.includes(page), `${path}: ${result.length} of ${page.length} characters: ${result.slice(0, 200)}`);
  }
}

/** A team with a small library, whose roles run on the real harnesses. */
export async function startHarnessTeam(t, roles, { script = replyAsInstructed, env = {} } = {}) {
  const testEnv = new TestEnvironment(t);
  const model = await ScriptedModel.start(t, script);
  useHarnesses(testEnv, model);
  Object.assign(testEnv.env, env);
  testEnv.commit('vault', { 'Mara.md': 'Mara keeps the Saltmarsh light.\n', ...LONG_NOTES });
  const projects = { books: { kind: 'library', remote: 'vault' } };
  const apply = (now) => testEnv.up(JSON.stringify({ team: 'cast', projects, roles: now }));
  const { human, agent } = await apply(roles);
  const ask = async (address, question) => (await testEnv.json(['chat', '--timeout', '120', address, question])).answer;
  async function events(address) {
    const all = [];
    for (let page = { next: 0, more: true }; page.more; all.push(...page.events)) {
      page = await human.call('run.log', { address, after: page.next });
    }
    return all;
  }
  return { testEnv, model, human, agent, ask, events, apply };
}
