import * as z from 'zod';
import { waitArg, wordArg } from '../../../broker/args.ts';
import { defineCall, type Operation } from '../../../broker/call.ts';
import type { Context } from '../../../broker/context.ts';
import { HostResource, longPoll, runEffect, waitFor } from '../../../broker/effects.ts';
import { claimAddress, findHandle, type Handle, mintHandle, revokeHandle } from '../../../broker/handles.ts';
import type { PreparedProcess } from '../../../ports/launcher.ts';
import { Refusal } from '../../../protocol/errors.ts';
import { LAUNCH_LIMITS } from '../../../protocol/limits/launch.ts';
import { getHaltTopic, isHalted } from '../../control/index.ts';
import { ensureAgent, requireRole } from '../../mail/index.ts';
import { releaseIfIdle } from '../stop.ts';
import { buildDeclaredSpec, getSandboxFingerprint, prepareRunSpec } from './spec.ts';

type LaunchTarget = 'interface' | 'command';

/** Returns a fingerprint of the process's irrevocable privileges, including the harness's built-in tools. */
function getGrantFingerprint(ctx: Context, address: string, target: LaunchTarget): string {
  const role = requireRole(ctx, address);
  const { hasShell, hasProviderSearch } = buildDeclaredSpec(ctx.team, role, {});
  return getSandboxFingerprint(ctx.team, role) + (target === 'interface' ? [hasShell, hasProviderSearch] : '');
}

const getRunEndTopic = (id: string) => `run ${id}`;

/** Runs until the handle is revoked or the grant fingerprint changes. Blocks the sandbox's network during a halt. */
const superviseRunOperation: Operation<
  { handle: Handle; target: LaunchTarget; prepared: HostResource<PreparedProcess> },
  void,
  string
> = {
  name: 'run.watch',
  guard(ctx, { handle, target }) {
    if (!findHandle(ctx.store, handle.id)) throw new Refusal('revoked', 'The run has ended.');
    return getGrantFingerprint(ctx, handle.address, target);
  },
  getFingerprint: (fingerprint) => fingerprint,
  *run(ctx, { handle, prepared }) {
    for (;;) {
      const halted = isHalted(ctx);
      yield* prepared.use((environment) => environment.setNetworkBlocked(halted));
      yield* waitFor([getHaltTopic(handle.team)]);
    }
  },
};

export const openRunCall = defineCall({
  name: 'run.open',
  handles: ['human'],
  unfilteredFields: ['id', 'plan'],
  description:
    "What `usher run` uses: holds an address until this connection closes, and says how to start a command, or the harness's interface, in its sandbox.",
  args: z.strictObject({
    address: wordArg,
    what: z.enum(['command', 'interface']),
    terminal: z.strictObject({ TERM: wordArg.optional(), COLORTERM: wordArg.optional() }).optional(),
  }),
  deadlineMs: LAUNCH_LIMITS.openMs,
  guard(ctx, { address, what }) {
    const { harness, name } = requireRole(ctx, address);
    if (what === 'interface' && !harness) {
      const advice = `Give it one in usher.yaml, or name a command: \`usher run ${address} -- COMMAND\`.`;
      throw new Refusal('not-configured', `The role "${name}" has no \`harness\` to open. ${advice}`);
    }
    return getGrantFingerprint(ctx, address, what);
  },
  getFingerprint: (fingerprint) => fingerprint,
  *run(ctx, { address, what, terminal }) {
    yield* releaseIfIdle(ctx, address);
    const { handle, socket } = yield* mintHandle(ctx, { kind: 'launch', address, lifetime: 'run' });
    claimAddress(ctx, handle);
    ensureAgent(ctx, address);
    const abortController = new AbortController();
    const endRun = (finalContext: Context) => {
      revokeHandle(finalContext, handle);
      finalContext.store.announce(getRunEndTopic(handle.id));
      abortController.abort();
    };
    let isSupervised = false;
    ctx.defer((finalContext) => isSupervised || endRun(finalContext));
    ctx.onDisconnect(endRun);

    const spec = yield* prepareRunSpec(ctx, address, socket);
    spec.surroundings.env = { ...terminal, ...spec.surroundings.env };
    const { plan, prepared } = yield* runEffect(async ({ launcher }) => {
      const environment = await launcher.stage(spec, what, abortController.signal);
      return { plan: environment.plan, prepared: new HostResource(environment) };
    });
    ctx.spawn({
      caller: ctx.caller,
      operation: superviseRunOperation,
      args: { handle, target: what, prepared },
      onEnd: endRun,
    });
    isSupervised = true;
    return { id: handle.id, plan, warnings: spec.warnings };
  },
});

export const waitForRunCall = defineCall({
  name: 'run.wait',
  handles: ['human'],
  description: 'Whether the handle that `run.open` gave is still live, waiting for its end.',
  args: z.strictObject({ id: wordArg, wait: waitArg.optional() }),
  readOnly: true,
  *run(ctx, { id, wait }) {
    const isLive = () => findHandle(ctx.store, id)?.team === ctx.caller.team;
    const pollRun = () => ({ result: { live: isLive() }, isEmpty: isLive() });
    return yield* longPoll(ctx, wait, () => [getRunEndTopic(id)], pollRun);
  },
});
