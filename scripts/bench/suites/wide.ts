// The calls that a team's handles can make, and the commands, on a small team and a large one. The dearest come first.
// The two web calls and `notify.test` are left out, since their time is another program's.
import { callTable } from '#bus/features/call-table.ts';
import { waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { type AuthorizationFixture, type Caller, createSizedTeam, SIZES, support } from '../large-team.ts';
import { type Bench, type Figure, measureInterleaved, measureMedianMs, type Row, type Suite } from '../measurement.ts';

const ROUNDS = 3;

/** Each ends by itself, and can be run again and again. `NEW` is a new word each time. */
const COMMANDS =
  `up; status; ps; can ann; bundle ann; doctor; send bob hello; inbox; log; log --type refusal; log verify; why; trail
  logs bob; decisions; handle list; handle new reader; call agent.list; watch; halt; resume; stop bob; prune; backup NEW
  task list; task create NEW --project app; room list; room open NEW --preset pair; room show hall; room read hall
  room send hall hello; surface write hall card hello; surface read hall; surface export hall; schema; completion bash
  library status; library sync; library map; library find tide --as ann --universe harbor; library search tide --universe harbor
  library get Harbor/Chapters/1.md --universe harbor; library manuscript Harbor --universe harbor; library universe --universe harbor
  project status --project app; project files --project app; project spec --project app; gate app; run bob:NEW -- true`
    .split(/[;\n]/)
    .map((line) => line.trim());

/** Makes the call once, with what it names made ready beforehand and without waiting for news. @returns its time */
async function timeCall(scene: AuthorizationFixture, name: string, caller: Caller): Promise<number> {
  const { wait: _, ...args } = await support.buildExampleArgs(scene, name, caller);
  const ms = await measureMedianMs(() => caller.request(name, args));
  await waitUntil(() => !scene.db.prepare(`SELECT 1 FROM jobs WHERE address <> 'lander'`).get());
  if (name === 'role.release') await caller.call('role.claim');
  if (name === 'team.halt') await caller.call('team.resume');
  return ms;
}

function timeCommand({ testEnv }: AuthorizationFixture, line: string, word: string): Promise<number> {
  return measureMedianMs(async () => {
    const { code, stderr } = await testEnv.usher(line.replace('NEW', word).split(' '));
    // The doctor fails where the machine lacks something, and has done its work all the same.
    if (code !== 0 && line !== 'doctor') throw new Error(`usher ${line}: ${stderr}`);
  });
}

function reportDearestFirst(bench: Bench, timed: Map<string, Record<'small' | 'large', Figure>>): void {
  const rows = [...timed].sort(([, a], [, b]) => b.large.median - a.large.median);
  for (const [work, { small, large }] of rows) {
    bench.report({ work: `\`${work}\``, unit: 'ms', usher: large, peer: ['a small team', small] } satisfies Row);
  }
}

const wide: Suite = async (bench) => {
  const [small, large] = [await createSizedTeam(bench, SIZES.small), await createSizedTeam(bench, SIZES.large)];
  const callers = new Map<AuthorizationFixture, Record<string, Caller>>([
    [small, {}],
    [large, {}],
  ]);
  const callerOf = async (scene: AuthorizationFixture, kind: string) => {
    const made = callers.get(scene) as Record<string, Caller>;
    // A gateway attaches once, so each call gets a new one.
    if (kind === 'gateway' || !made[kind]) made[kind] = await scene.createCaller(kind);
    return made[kind];
  };
  const onBoth = (time: (scene: AuthorizationFixture) => Promise<number>) =>
    measureInterleaved(ROUNDS, { small: () => time(small), large: () => time(large) });

  const calls = new Map();
  for (const { name, handles } of callTable.calls.filter(
    (call) => call.name in support.EXAMPLES && !/^(web|notify)\./.test(call.name),
  )) {
    calls.set(name, await onBoth(async (scene) => timeCall(scene, name, await callerOf(scene, handles[0] as string))));
  }
  reportDearestFirst(bench, calls);

  // `usher why` needs a refusal to explain.
  for (const { bob } of [small, large]) await bob.request('team.halt', {}).catch(() => {});
  const commands = new Map();
  for (const line of COMMANDS)
    commands.set(`usher ${line}`, await onBoth((scene) => timeCommand(scene, line, scene.createUniqueName())));
  reportDearestFirst(bench, commands);
};

export default wide;
