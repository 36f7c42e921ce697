import { noArgs } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { defineFeature, type StatusSections } from '../../broker/feature.ts';
import { getJobsTopic, scheduleJobs } from '../../broker/jobs.ts';
import { findTeamState, setTeamFlag } from '../../broker/teams.ts';

export function isHalted({ store, caller }: Context): boolean {
  return findTeamState(store, caller.team)?.halted ?? false;
}

/** Announced when the team is halted or resumed. */
export function getHaltTopic(team: string): string {
  return `halt ${team}`;
}

export function setHalted(ctx: Context, halted: boolean): { halted: boolean } {
  // Log even if the state is unchanged, since the record also counts as human input.
  ctx.log({ type: halted ? 'team.halt' : 'team.resume' });
  if (isHalted(ctx) !== halted) {
    setTeamFlag(ctx.store, ctx.caller.team, 'halted', halted);
    ctx.store.announce(getHaltTopic(ctx.caller.team));
    ctx.store.announce(getJobsTopic(ctx.caller.team));
    ctx.recheck();
  }
  return { halted };
}

const haltTeamCall = defineCall({
  name: 'team.halt',
  handles: ['human'],
  description: 'Stops all agent work at once, requests in flight included, until `team.resume`.',
  args: noArgs,
  usesDiskReserve: true,
  *run(ctx) {
    return setHalted(ctx, true);
  },
});

const resumeTeamCall = defineCall({
  name: 'team.resume',
  handles: ['human'],
  description: 'Ends a halt.',
  args: noArgs,
  *run(ctx) {
    return setHalted(ctx, false);
  },
});

const getTeamStatusCall = defineCall({
  name: 'team.status',
  unfilteredFields: ['harnesses'],
  handles: ['human', 'reader'],
  description: 'Whether the team is halted, and the state of its agents, projects and decisions.',
  args: noArgs,
  readOnly: true,
  *run(ctx) {
    const sections: Partial<StatusSections> = {};
    for (const feature of ctx.broker.table.features)
      if (feature.getStatus) Object.assign(sections, yield* feature.getStatus(ctx));
    const { name, human, roles } = ctx.team;
    return { team: name, human, halted: isHalted(ctx), roles: [...roles.keys()], ...(sections as StatusSections) };
  },
});

export const teamFeature = defineFeature({
  calls: [haltTeamCall, resumeTeamCall, getTeamStatusCall],
  runInBackground: scheduleJobs,
});
