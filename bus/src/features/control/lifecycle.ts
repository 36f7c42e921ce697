import { isAbsolute } from 'node:path';
import * as z from 'zod';
import { noArgs, wordArg } from '../../broker/args.ts';
import { defineCall, type Operation } from '../../broker/call.ts';
import { type Context, createCaller } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import { defineFeature } from '../../broker/feature.ts';
import { getHumanHandle, type Handle, listHandles, revokeHandle } from '../../broker/handles.ts';
import {
  findTeamRecord,
  findTeamState,
  listRunningTeams,
  listTeamRecords,
  parseStoredTeam,
  saveTeam,
  setTeamFlag,
} from '../../broker/teams.ts';
import type { Environment, Host } from '../../ports/host.ts';
import { createDaemonStoppingError } from '../../protocol/errors.ts';
import { PROTOCOL } from '../../protocol/frame.ts';
import { getSocketDirectory } from '../../protocol/socket-directory.ts';
import { VERSION } from '../../protocol/version.ts';
import { checkSecretsNotExposed, listTeamSecrets } from '../../team/secrets.ts';
import { parseTeam, type Team } from '../../team/team.ts';
import { findRenamedTeam, listApplyNotices } from './apply-notices.ts';
import { setHalted } from './team.ts';
import { checkTeamOwnership } from './team-ownership.ts';

/** Mutual exclusion between `daemon.retire` and `team.apply`. All control calls share one instance. */
const createRetirementState = () => ({ pendingApplyCount: 0, isRetiring: false });

function listPersistentHandles(ctx: Context, team: string): Handle[] {
  return [getHumanHandle(team), ...listHandles(ctx.store, team).filter(({ lifetime }) => lifetime === 'minted')];
}

/** Registers the secrets of `team`, runs each feature's `prepare` hook and opens the team's sockets. */
function* prepareTeam(ctx: Context, team: Team, env: Environment): Steps<void> {
  const { secrets } = ctx.broker;
  for (const { value, listedVariable } of listTeamSecrets(team, env)) secrets.add(value, ctx.execution, listedVariable);
  // Discard after the commit, so that a refusal that ends this operation is still redacted.
  ctx.defer((finalContext) => finalContext.afterCommit(() => secrets.discardPending(ctx.execution)));
  for (const feature of ctx.broker.table.features) if (feature.prepare) yield* feature.prepare(ctx, team, env);
  const handles = listPersistentHandles(ctx, team.name);
  ctx.defer((finalContext) => {
    if (!findTeamState(finalContext.store, team.name))
      for (const handle of handles) finalContext.closeSocket(handle, { keepFolder: true });
  });
  yield* runEffect(({ listeners }, scope) =>
    Promise.all(handles.map((handle) => listeners.open(scope.createEndpoint(handle)))),
  );
}

function activateTeam({ broker }: Context, team: string, env: Environment): void {
  broker.environments.set(team, env);
  broker.restartBackgroundTasks(team);
}

/** Revokes the handles that belong to runs, since no run outlives its team or its daemon. */
function endRuns(ctx: Context): void {
  for (const handle of listHandles(ctx.store, ctx.caller.team))
    if (handle.lifetime !== 'minted') revokeHandle(ctx, handle);
}

/** @param isWaiting whether the team stops only because this daemon doesn't have its environment */
function stopTeam(ctx: Context, isWaiting = false): void {
  const { team } = ctx.caller;
  endRuns(ctx);
  for (const handle of listPersistentHandles(ctx, team)) ctx.closeSocket(handle, { keepFolder: true });
  setTeamFlag(ctx.store, team, 'up', false);
  setTeamFlag(ctx.store, team, 'waiting', isWaiting);
  ctx.log({ type: 'team.down', facts: isWaiting ? { reason: 'daemon-restart' } : undefined });
  ctx.recheck();
  ctx.afterCommit(() => ctx.broker.releaseTeam(team));
}

const applyTeamCall = defineCall({
  name: 'team.apply',
  handles: ['control'],
  description:
    'Starts a team from the text of its team file, or changes the running one. A wrong file changes nothing. A name that is stored for another file is refused, unless `moved` is true.',
  args: z.strictObject({
    source: z.string(),
    place: z.strictObject({
      file: z.string().refine(isAbsolute, 'Give an absolute path.'),
      home: z.string(),
      login: z.string(),
    }),
    env: z.record(z.string(), z.string()),
    moved: z.boolean().optional(),
  }),
  carriesSecrets: true,
  *run(ctx, { source, place, env, moved }) {
    const retirement = ctx.getTeamLocal(createRetirementState);
    if (retirement.isRetiring) throw createDaemonStoppingError();
    retirement.pendingApplyCount++;
    ctx.defer(() => retirement.pendingApplyCount--);

    const team = parseTeam(source, place);
    checkSecretsNotExposed(team, source, listTeamSecrets(team, env));
    const getConnectionInfo = ({ listeners, daemon }: Host) => ({
      pid: daemon.pid,
      socket: listeners.getPath(getSocketDirectory(getHumanHandle(team.name))),
    });
    const { pid, socket } = yield* runEffect(getConnectionInfo);
    const recheckOwnership = moved ? undefined : yield* checkTeamOwnership(ctx, team);
    yield* prepareTeam(ctx, team, env);

    recheckOwnership?.();
    const renamed = findRenamedTeam(ctx.store, team);
    const notices = [...listApplyNotices(ctx.store, team, renamed)];
    if (renamed && renamed.state !== 'down') stopTeam(ctx.impersonateCaller(createCaller(renamed.team, 'human')));
    const humanContext = ctx.impersonateCaller(createCaller(team.name, 'human'));
    saveTeam(ctx.store, team, source);
    humanContext.log({ type: 'team.up', facts: { roles: team.roles.size, projects: team.projects.size } });
    for (const feature of ctx.broker.table.features) feature.apply?.(humanContext);
    ctx.recheck();
    ctx.afterCommit(() => ctx.broker.secrets.commitPending(ctx.execution, team.name, team.secrets));
    ctx.afterCommit(() => activateTeam(ctx, team.name, env));
    return { team: team.name, pid, socket, notices };
  },
});

const stopTeamCall = defineCall({
  name: 'team.down',
  handles: ['control'],
  description:
    'Stops a team, and drops its environment and keys. Nothing that it stored is lost. With `halt`, it is still halted when it next comes up.',
  args: z.strictObject({ team: wordArg, halt: z.boolean().optional() }),
  usesDiskReserve: true,
  *run(ctx, { team, halt }) {
    const wasUp = (findTeamRecord(ctx.store, team)?.state ?? 'down') !== 'down';
    const humanContext = ctx.impersonateCaller(createCaller(team, 'human'));
    if (wasUp && halt) setHalted(humanContext, true);
    if (wasUp) stopTeam(humanContext);
    return { team, was_up: wasUp };
  },
});

const describeDaemonCall = defineCall({
  name: 'daemon.describe',
  handles: ['control'],
  description: "The daemon's version, and the teams that are up, with their files.",
  args: noArgs,
  readOnly: true,
  *run(ctx) {
    const pid = yield* runEffect(({ daemon }) => daemon.pid);
    const teams = listTeamRecords(ctx.store)
      .filter(({ state }) => state === 'up')
      .map(({ team, file }) => ({ team, file }));
    return { pid, version: VERSION, protocol: PROTOCOL, teams };
  },
});

const retireDaemonCall = defineCall({
  name: 'daemon.retire',
  handles: ['control'],
  description: 'Stops the daemon, unless a team is up or is being started.',
  args: noArgs,
  *run(ctx) {
    const retirement = ctx.getTeamLocal(createRetirementState);
    if (retirement.pendingApplyCount > 0 || listRunningTeams(ctx.store).length > 0) return { stopping: false };
    retirement.isRetiring = true;
    yield* runEffect(({ daemon }) => daemon.stop());
    return { stopping: true };
  },
});

const handOverDaemonCall = defineCall({
  name: 'daemon.hand-over',
  handles: ['control'],
  description: 'Stops the daemon with its teams still up, and gives their environments for a newer one to start with.',
  args: noArgs,
  carriesSecrets: true,
  *run(ctx) {
    yield* runEffect(({ daemon }) => daemon.stop());
    return { environments: Object.fromEntries(ctx.broker.environments) };
  },
});

interface RestoreTeamsArgs {
  /** The previous daemon's hand-over. It is empty after a crash or a reboot. */
  environments: ReadonlyMap<string, Environment>;
  onFailure(team: string, error: unknown): void;
  onWaiting(team: string): void;
}

/**
 * Restores each team that was up when the previous daemon exited, with its entry in `environments`. A team without an
 * entry waits for its next `team.apply`, and a team that fails to restore is stopped.
 */
export const restoreTeamsOperation: Operation<RestoreTeamsArgs> = {
  name: 'revive',
  *run(ctx, { environments, onFailure, onWaiting }) {
    for (const row of listRunningTeams(ctx.store)) {
      const systemContext = ctx.impersonateCaller(createCaller(row.name, 'usher'));
      const env = environments.get(row.name);
      if (!env) {
        stopTeam(systemContext, true);
        onWaiting(row.name);
        continue;
      }
      endRuns(systemContext);
      try {
        const team = parseStoredTeam(row);
        yield* prepareTeam(ctx, team, env);
        ctx.broker.secrets.commitPending(ctx.execution, team.name, team.secrets);
        ctx.afterCommit(() => activateTeam(ctx, row.name, env));
      } catch (error) {
        onFailure(row.name, error);
        ctx.broker.secrets.discardPending(ctx.execution);
        stopTeam(systemContext);
      }
    }
  },
};

export const controlFeature = defineFeature({
  calls: [applyTeamCall, stopTeamCall, describeDaemonCall, retireDaemonCall, handOverDaemonCall],
});
