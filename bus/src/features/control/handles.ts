import * as z from 'zod';
import { noArgs, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect } from '../../broker/effects.ts';
import { defineFeature } from '../../broker/feature.ts';
import {
  findClaim,
  findHandle,
  type Handle,
  listHandles,
  mintHandle,
  revokeHandle,
  toCaller,
} from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { getSocketDirectory } from '../../protocol/socket-directory.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { getRoleName } from '../../team/names.ts';
import type { Team } from '../../team/team.ts';
import { ensureAgent, requireRole } from '../mail/index.ts';

/** Returns why `team` does not allow the handle, or undefined if it does. */
function findHandleViolation(team: Team, { kind, address, lifetime }: Pick<Handle, 'kind' | 'address' | 'lifetime'>) {
  if (kind === 'tester' && !team.tester) return 'This team allows no tester handle. Add `tester: true` to usher.yaml.';
  if (kind !== 'launch') return undefined;
  const role = team.roles.get(getRoleName(address));
  if (!role) return 'The role is gone.';
  if (lifetime !== 'minted' || role.sandbox === 'none') return undefined;
  return `"${role.name}" runs only in its sandbox, so its socket can't be handed out. Use \`usher run ${address}\`, or give the role \`sandbox: none\` in usher.yaml.`;
}

const createHandleCall = defineCall({
  name: 'handle.new',
  handles: ['human'],
  unfilteredFields: ['id', 'socket'],
  description: 'Makes a handle that lasts until it is revoked. A launch handle needs `role`, an address.',
  args: z
    .strictObject({ kind: z.enum(['launch', 'reader', 'tester']), role: wordArg.optional() })
    .refine(
      ({ kind, role }) => (kind === 'launch') === (role !== undefined),
      'A launch handle needs a role, and no other kind takes one.',
    ),
  guard(ctx, { kind, role }) {
    if (role) requireRole(ctx, role);
    const requested = { kind, address: role ?? kind, lifetime: 'minted' } as const;
    const explanation = findHandleViolation(ctx.team, requested);
    if (explanation) throw new Refusal('not-permitted', explanation);
    return requested;
  },
  *run(ctx, { role }, requested) {
    const { handle, socket } = yield* mintHandle(ctx, requested);
    if (role) ensureAgent(ctx, role);
    return { id: handle.id, socket };
  },
});

const listHandlesCall = defineCall({
  name: 'handle.list',
  handles: ['human'],
  unfilteredFields: ['handles'],
  description: "The team's live handles.",
  args: noArgs,
  readOnly: true,
  *run(ctx) {
    const liveHandles = listHandles(ctx.store, ctx.caller.team);
    const sockets = yield* runEffect(({ listeners }) =>
      liveHandles.map((handle) => listeners.getPath(getSocketDirectory(handle))),
    );
    const handles = liveHandles.map((handle, i) => ({
      id: handle.id,
      kind: handle.kind,
      address: handle.address,
      lifetime: handle.lifetime,
      holder: findClaim(ctx.store, toCaller(handle).who)?.handle === handle.id,
      created: new Date(handle.created).toISOString(),
      socket: sockets[i] as string,
    }));
    return { handles };
  },
});

const revokeHandleCall = defineCall({
  name: 'handle.revoke',
  handles: ['human'],
  description: 'Ends a handle, its claim and its requests in flight.',
  args: z.strictObject({ id: wordArg }),
  guard({ store, caller }, { id }) {
    const handle = findHandle(store, id);
    if (handle?.team === caller.team) return handle;
    throw new Refusal('not-found', `There is no live handle ${quoteValue(id)}. \`usher handle list\` shows them.`);
  },
  *run(ctx, { id }, handle) {
    revokeHandle(ctx, handle);
    return { id };
  },
});

export const handlesFeature = defineFeature({
  calls: [createHandleCall, listHandlesCall, revokeHandleCall],
  apply(ctx: Context) {
    for (const handle of listHandles(ctx.store, ctx.caller.team))
      if (findHandleViolation(ctx.team, handle)) revokeHandle(ctx, handle);
  },
});
