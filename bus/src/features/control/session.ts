import { noArgs } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { defineFeature } from '../../broker/feature.ts';
import { claimAddress, findClaim, type Handle, releaseClaim } from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { PROTOCOL } from '../../protocol/frame.ts';

const describeSessionCall = defineCall({
  name: 'session.describe',
  handles: ['launch', 'human', 'reader', 'tester'],
  needs: 'handle',
  description: 'What this handle is, and for an agent, its verbs and tools.',
  args: noArgs,
  readOnly: true,
  *run(ctx) {
    const { role, caller } = ctx;
    const handle = ctx.handle as Handle;
    return {
      kind: handle.kind,
      team: caller.team,
      address: caller.address,
      can: [...(role?.can ?? [])],
      ask: Object.fromEntries(role?.ask ?? []),
      holder: findClaim(ctx.store, caller.who)?.handle === handle.id,
      protocol: PROTOCOL,
      tools: ctx.broker.table.listTools(ctx),
    };
  },
});

const claimRoleCall = defineCall({
  name: 'role.claim',
  handles: ['launch'],
  needs: 'handle',
  description: 'Makes this handle the holder of its address. `claimed` is false if it already was.',
  args: noArgs,
  *run(ctx) {
    return { address: ctx.caller.address, claimed: claimAddress(ctx, ctx.handle as Handle) };
  },
});

const releaseRoleCall = defineCall({
  name: 'role.release',
  handles: ['launch'],
  needs: 'handle',
  description: "Ends this handle's claim. It works during a halt too.",
  args: noArgs,
  guard({ store, caller, handle }) {
    if (findClaim(store, caller.who)?.handle === handle?.id) return;
    throw new Refusal('not-holder', `This handle does not hold "${caller.address}", so there is nothing to release.`);
  },
  *run(ctx) {
    releaseClaim(ctx, ctx.handle as Handle);
    return { address: ctx.caller.address };
  },
});

export const sessionFeature = defineFeature({ calls: [describeSessionCall, claimRoleCall, releaseRoleCall] });
