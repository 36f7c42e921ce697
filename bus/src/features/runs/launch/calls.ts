import * as z from 'zod';
import { noArgs, wordArg } from '../../../broker/args.ts';
import { defineCall } from '../../../broker/call.ts';
import type { Context } from '../../../broker/context.ts';
import { runEffect, type Steps } from '../../../broker/effects.ts';
import { defineFeature } from '../../../broker/feature.ts';
import { formatHostNames } from '../../../team/hosts.ts';
import { listLibraries } from '../../../team/library.ts';
import { requireRole } from '../../mail/index.ts';
import { listRepoEntries } from '../../repos/index.ts';
import { openRunCall, waitForRunCall } from './foreground.ts';
import { createHarnessStatus, getStandaloneSpec, type HarnessStatus, inspectRoles } from './readiness.ts';
import { buildRoleSpec, listMounts } from './spec.ts';

declare module '../../../broker/feature.ts' {
  interface StatusSections {
    /** Returned to the human only, since it contains host paths. */
    harnesses?: HarnessStatus[];
  }
}

const address = z.strictObject({ role: wordArg });

const describeRoleCall = defineCall({
  name: 'role.describe',
  handles: ['human'],
  unfilteredFields: ['mounts'],
  description: 'What a role may and may not do.',
  args: address,
  readOnly: true,
  *run(ctx, { role }) {
    const { briefing, tools } = buildRoleSpec(ctx, role);
    const entry = requireRole(ctx, role);
    return {
      ...briefing,
      harness: entry.harness,
      // Verbs for which the team has no matching project.
      idle_verbs: [
        ...(listLibraries(ctx.team).length > 0 ? [] : ['read_library']),
        ...(listRepoEntries(ctx.team).length > 0 ? [] : ['fetch', 'push', 'land']),
      ],
      tools: tools.map(({ name }) => name),
      sends_per_minute: entry.sends_per_minute,
      mounts: listMounts(ctx.team, entry),
      web_hosts: entry.web_hosts && formatHostNames(entry.web_hosts),
    };
  },
});

const getRoleBundleCall = defineCall({
  name: 'role.bundle',
  handles: ['human'],
  description: "The files that a role's next run would get: its prompt, tools, settings and their manifest.",
  args: address,
  readOnly: true,
  *run(ctx, { role }) {
    const spec = buildRoleSpec(ctx, role);
    return yield* runEffect(({ launcher }) => launcher.bundle(spec));
  },
});

function* registerLoginSecrets(ctx: Context): Steps<void> {
  for (const secret of yield* runEffect(({ launcher }) => launcher.listLoginSecrets())) ctx.broker.secrets.add(secret);
}

const reloadLoginCall = defineCall({
  name: 'login.reload',
  handles: ['control'],
  description: 'Reads what `usher login` has stored, so that no text can carry it from now on.',
  args: noArgs,
  *run(ctx) {
    yield* registerLoginSecrets(ctx);
    return {};
  },
});

function* inspectHarnesses(ctx: Context): Steps<{ harnesses: HarnessStatus[] }> {
  const { team, broker } = ctx;
  const harnesses: HarnessStatus[] = [];
  for (const [role, readiness] of yield* inspectRoles(ctx, team, broker.environments.get(team.name) ?? {})) {
    if (role.harness) harnesses.push(createHarnessStatus(role, role.harness, readiness));
  }
  return { harnesses };
}

const listHarnessesCall = defineCall({
  name: 'harness.list',
  unfilteredFields: ['harnesses'],
  handles: ['human'],
  description: "Each role's harness, where its credential comes from, and what keeps it from being launched.",
  args: noArgs,
  readOnly: true,
  run: inspectHarnesses,
});

export const launchFeature = defineFeature({
  calls: [describeRoleCall, getRoleBundleCall, listHarnessesCall, reloadLoginCall, openRunCall, waitForRunCall],

  *prepare(ctx, team, env) {
    yield* registerLoginSecrets(ctx);
    yield* inspectRoles(ctx, team, env);
    for (const role of team.roles.values()) {
      // An invalid path fails `team.apply`, but must not stop a team that is restored after a daemon restart.
      if (ctx.handle && (role.persona || role.skills.length > 0))
        yield* runEffect(({ launcher }) => launcher.bundle(getStandaloneSpec(team, role, env)));
    }
  },

  *getStatus(ctx) {
    return ctx.caller.kind === 'human' ? yield* inspectHarnesses(ctx) : {};
  },
});
