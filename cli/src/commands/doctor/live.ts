import { join } from 'node:path';
import { buildDeclaredSpec } from '#bus/features/runs/launch/spec.ts';
import type { RoleSpec } from '#bus/ports/launcher.ts';
import { type Client, connect } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import type { Role, Team } from '#bus/team/team.ts';
import { findUpstream, LoginStore, resolveProvider, type Upstream } from '#harness/launch/credentials.ts';
import { MODEL_CALLS } from '#harness/relay/policy.ts';
import { ProviderClient } from '#harness/relay/provider.ts';
import { connectToDaemon, retireDaemon } from '../../daemon/connect.ts';
import type { Home } from '../../session/home.ts';
import { withScratchHome } from '../../session/scratch.ts';
import { oneLine } from '../../views/single-line.ts';
import { createNoteFinding, createOkFinding, createProblemFinding, type Finding } from './finding.ts';

const QUESTION = 'This is a test of the connection. Answer with the one word: ready';
const ANSWER_TIMEOUT_SECONDS = 120;
const MAX_ANSWER_LENGTH = 300;
const KEY = 'USHER_DOCTOR_KEY';

/** A role's own program may do anything, so it is left out, and its provider is asked directly. */
async function askProvider({ settings: { model }, env }: RoleSpec, upstream: Upstream, signal: AbortSignal) {
  const provider = new ProviderClient(upstream, env);
  const messages = [{ role: 'user', content: QUESTION }];
  const body = { anthropic: { messages, max_tokens: 16 }, openai: { input: messages }, 'openai-chat': { messages } };
  const url = new URL(MODEL_CALLS[upstream.provider][0] as string, 'http://relay');
  const headers = upstream.provider === 'anthropic' ? { 'anthropic-version': '2023-06-01' } : {};
  try {
    const json = JSON.stringify({ model, stream: true, ...body[upstream.provider] });
    const answer = await provider.call(url, headers, json, signal);
    const text = await answer.body.text();
    if (answer.statusCode !== 200) throw new Error(`${provider.host} answered ${answer.statusCode}: ${text}`);
    if (!/^data:/m.test(text)) throw new Error(`${provider.host} did not answer as a model does: ${text}`);
    return `${model} answered`;
  } finally {
    provider.close();
  }
}

async function waitForAnswer(human: Client): Promise<string> {
  await human.call('message.send', { to: 'probe', text: QUESTION });
  let model = 'the model';
  for (let after = 0; ; ) {
    const { events, next } = await human.call('run.log', { address: 'probe', after, wait: 1 });
    after = next;
    for (const event of events) {
      if (event.type === 'usage') model = event.model;
      if (event.type === 'turn-end' && event.error === undefined) return `${model} answered`;
      if (event.type === 'turn-end') throw new Error(event.error);
      if (event.type === 'end') throw new Error(event.reason);
    }
  }
}

/** Goes the whole way that a run does, with a role that has no verbs, in a daemon of its own. */
async function askHarness(role: Role, team: Team, upstream: Upstream, home: Home, signal: AbortSignal) {
  const { harness, model, thinking, sandbox } = role;
  const { provider, baseUrl, credential } = upstream;
  const variable = { key: KEY, bearer: 'ANTHROPIC_AUTH_TOKEN', subscription: 'CLAUDE_CODE_OAUTH_TOKEN' };
  const key_env = credential && variable[credential.kind];
  const probe = { can: [], harness, model, thinking, sandbox, provider, base_url: baseUrl, key_env };
  const control = await connectToDaemon(home);
  try {
    const { socket } = await control.call('team.apply', {
      source: JSON.stringify({ team: 'doctor', roles: { probe } }),
      place: { ...team.place, file: join(home.ensureDirectory('team'), 'usher.yaml') },
      env: { ...process.env, ...(key_env && { [key_env]: credential.secret }) } as Record<string, string>,
    });
    const human = await connect(socket);
    signal.addEventListener('abort', () => human.close());
    if (signal.aborted) human.close();
    return await waitForAnswer(human).finally(() => human.close());
  } finally {
    await control.call('team.down', { team: 'doctor' });
    await retireDaemon(control);
  }
}

async function checkModel(role: Role, team: Team, upstream: Upstream): Promise<Finding> {
  if (role.harness === 'command' && !role.model)
    return createNoteFinding('model', 'It names no `model`, so none was called.');
  return withScratchHome(async (home, interrupted) => {
    const late = AbortSignal.timeout(ANSWER_TIMEOUT_SECONDS * 1000);
    const signal = AbortSignal.any([interrupted, late]);
    const { credential, baseUrl } = upstream;
    try {
      const answered = await (role.harness === 'command'
        ? askProvider(buildDeclaredSpec(team, role, process.env), upstream, signal)
        : askHarness(role, team, upstream, home, signal));
      return createOkFinding('model', `${answered} at ${new URL(baseUrl).host}`);
    } catch (error) {
      const said = late.aborted ? `There was no answer in ${ANSWER_TIMEOUT_SECONDS} s.` : getErrorMessage(error);
      const detail = oneLine(credential ? said.replaceAll(credential.secret, '[withheld]') : said, MAX_ANSWER_LENGTH);
      const fix = /\b40[13]\b|authenticat|api.key/i.test(said)
        ? `The provider did not take the credential${credential ? ` from ${credential.source}` : ''}. Give another.`
        : `Check the role's \`model\`, and that this machine reaches ${new URL(baseUrl).host}.`;
      return createProblemFinding('model', detail, fix);
    }
  });
}

/** One call for all the roles that share a harness, a model and a credential. */
export async function* checkModels(home: Home, team: Team, only: string | undefined): AsyncIterable<Finding> {
  const logins = new LoginStore(home.path);
  const alike = new Map<string, { role: Role; upstream: Upstream; names: string[] }>();
  let count = 0;
  for (const role of team.roles.values()) {
    const spec = buildDeclaredSpec(team, role, process.env);
    const provider = await resolveProvider(spec, logins);
    if (!provider || role.name !== (only ?? role.name)) continue;
    count++;
    try {
      const upstream = await findUpstream(spec, provider, logins);
      const key = JSON.stringify([role.harness, role.model, upstream]);
      alike.set(key, { role, upstream, names: [...(alike.get(key)?.names ?? []), role.name] });
    } catch (error) {
      yield createProblemFinding(
        'model',
        `${role.name}: no call could be made from this shell.`,
        getErrorMessage(error),
      );
    }
  }
  if (count === 0)
    yield createProblemFinding('model', 'There is no model to call.', 'Give a role a `harness` in the team file.');
  for (const { role, upstream, names } of alike.values()) {
    const finding = await checkModel(role, team, upstream);
    yield { ...finding, detail: `${names.join(', ')}: ${finding.detail}` };
  }
}
