import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { defineFeature } from '../../broker/feature.ts';
import { findClaim } from '../../broker/handles.ts';
import { takePage } from '../../protocol/pagination.ts';
import { getRoleName, qualifyAddress } from '../../team/names.ts';
import { listAgentAddresses, requireRole } from '../mail/index.ts';
import { getRunRegistry } from './run-registry.ts';

function describeAgent(ctx: Context, address: string) {
  const role = requireRole(ctx, address);
  const held = findClaim(ctx.store, qualifyAddress(ctx.caller.team, address)) !== undefined;
  const run = getRunRegistry(ctx).agents.get(address)?.run?.state;
  return { address, role: role.name, definition: role.definition, can: [...role.can], held, run };
}

const listAgentsCall = defineCall({
  name: 'agent.list',
  handles: ['launch', 'human', 'reader'],
  verb: 'read_team',
  tool: 'list_agents',
  description: "The team's agents, with their addresses and verbs.",
  args: z.strictObject({ role: wordArg.optional(), after: wordArg.optional().describe('The last `next`') }),
  readOnly: true,
  *run(ctx, { role, after = '' }) {
    function* iterateAgents() {
      for (const address of listAgentAddresses(ctx)) {
        if (address > after && (!role || getRoleName(address) === role)) yield describeAgent(ctx, address);
      }
    }
    const { items, more } = takePage(iterateAgents());
    return { agents: items, next: more ? (items.at(-1)?.address ?? null) : null };
  },
});

export const agentsFeature = defineFeature({ calls: [listAgentsCall] });
