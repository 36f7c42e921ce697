import * as z from 'zod';
import { noArgs, waitArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps, sleep } from '../../broker/effects.ts';
import { defineFeature } from '../../broker/feature.ts';
import type { LibraryRef, LibrarySpec, LibraryStatus } from '../../ports/library.ts';
import { type ErrorCode, Refusal } from '../../protocol/errors.ts';
import { LIBRARY_LIMITS } from '../../protocol/limits/library.ts';
import { getDeclaredLibraries, requireLibrary, snapshotDirectories, toLibraryRef } from './access.ts';
import { lookupCalls } from './lookups.ts';
import { createSharedVaultError, listProjectPairs } from './shared-vaults.ts';

/** Also returned to reader handles, so it contains no path and no note text. */
export interface LibrarySummary
  extends Pick<LibraryStatus, 'project' | 'served' | 'last_fetch' | 'diverged' | 'syncing'> {
  notes: number;
  error: ErrorCode | null;
  problems: number;
}

declare module '../../broker/feature.ts' {
  interface StatusSections {
    libraries: LibrarySummary[];
  }
}

const project = wordArg.optional();

const HUMAN_CALL = {
  handles: ['human'],
  guard: (ctx: Context, args: { project?: string }) => requireLibrary(ctx.team, args.project).spec,
  getFingerprint: (spec: LibrarySpec) => spec.key,
} as const;

function listLibraryRefs(ctx: Context): LibraryRef[] {
  return [...getDeclaredLibraries(ctx.team).values()].map(({ spec }) => toLibraryRef(ctx, spec));
}

const getLibraryStatusCall = defineCall({
  ...HUMAN_CALL,
  name: 'library.status',
  description: 'The served commit, the last sync and the problems. `wait` waits for a sync that is under way.',
  args: z.strictObject({ project, wait: waitArg.optional() }),
  readOnly: true,
  *run(ctx, args, spec) {
    return yield* runEffect(({ libraries }) => libraries.status(toLibraryRef(ctx, spec), (args.wait ?? 0) * 1000));
  },
});

const syncLibraryCall = defineCall({
  ...HUMAN_CALL,
  name: 'library.sync',
  description:
    'Syncs now, and gives the status. `accept` names a commit to serve although it rewrites history or may disclose withheld notes.',
  args: z.strictObject({
    project,
    accept: z
      .string()
      .regex(/^[0-9a-f]{7,64}$/, "Give the commit's id, or at least its first 7 digits.")
      .optional(),
  }),
  deadlineMs: LIBRARY_LIMITS.humanSyncMs,
  *run(ctx, { accept }, spec) {
    const library = toLibraryRef(ctx, spec);
    if (accept) ctx.log({ type: 'library.accept', ref: accept, facts: { project: spec.project } });
    yield* runEffect(({ libraries }) => libraries.sync(library, { force: true, accept }));
    const status = yield* runEffect(({ libraries }) => libraries.status(library));
    if (!status.last_error) return status;
    const { code, message, ...details } = status.last_error;
    throw new Refusal(code, message, details);
  },
});

const getLibraryFileCall = defineCall({
  ...HUMAN_CALL,
  name: 'library.file',
  description: 'The whole text of a file in the served commit, whichever universe it is in.',
  args: z.strictObject({ project, path: z.string().min(1).max(LIBRARY_LIMITS.path) }),
  readOnly: true,
  *run(ctx, { path }, spec) {
    const file = yield* runEffect(({ libraries }) => libraries.file(toLibraryRef(ctx, spec), path));
    return { ...file, text: ctx.broker.secrets.redact(file.text) };
  },
});

const getLibraryMapCall = defineCall({
  ...HUMAN_CALL,
  name: 'library.map',
  description: "Each universe's mapping with counts, and with what the team file leaves out inferred.",
  args: z.strictObject({ project }),
  readOnly: true,
  *run(ctx, _, spec) {
    return yield* runEffect(({ libraries }) => libraries.map(toLibraryRef(ctx, spec)));
  },
});

const pruneLibraryCall = defineCall({
  name: 'library.prune',
  usesDiskReserve: true,
  handles: ['human'],
  description: "Drops old snapshots from the team's library mirrors, and removes the mirrors of its former libraries.",
  args: noArgs,
  deadlineMs: LIBRARY_LIMITS.humanSyncMs,
  *run(ctx) {
    const libraryRefs = listLibraryRefs(ctx);
    return { libraries: yield* runEffect(({ libraries }) => libraries.prune(ctx.caller.team, libraryRefs)) };
  },
});

function* syncOnTimer(ctx: Context): Steps<void> {
  const projects = [...getDeclaredLibraries(ctx.team).keys()];
  yield* runEffect(({ libraries }, { signal }) => libraries.keep(ctx.caller.team, projects, signal));
  for (let force = true; projects.length > 0; force = false) {
    const libraryRefs = listLibraryRefs(ctx);
    // `waitMs: 0` makes the syncs independent, so a remote that hangs blocks only its own library.
    yield* runEffect(({ libraries }) =>
      Promise.all(libraryRefs.map((library) => libraries.sync(library, { force, waitMs: 0 }))),
    );
    yield* sleep(LIBRARY_LIMITS.syncMs);
  }
}

export const libraryFeature = defineFeature({
  calls: [
    ...lookupCalls,
    getLibraryStatusCall,
    syncLibraryCall,
    getLibraryFileCall,
    getLibraryMapCall,
    pruneLibraryCall,
  ],
  runInBackground: syncOnTimer,

  *prepare(_, team, env) {
    for (const pair of listProjectPairs(team)) {
      const isShared = yield* runEffect(({ libraries }) =>
        libraries.isInRepository({ spec: pair.library, env }, pair.remote),
      );
      if (isShared) throw createSharedVaultError(pair);
    }
  },

  /** Sync first, so that an agent that reads the message sees the edits that the human made before sending it. */
  beforeHumanMessage: (ctx) =>
    snapshotDirectories(
      ctx,
      listLibraryRefs(ctx).map(({ spec }) => spec),
    ),

  *getStatus(ctx) {
    const libraryRefs = listLibraryRefs(ctx);
    if (libraryRefs.length === 0) return { libraries: [] };
    const states = yield* runEffect(({ libraries }) =>
      Promise.all(libraryRefs.map((library) => libraries.status(library))),
    );
    return { libraries: states.map(toLibrarySummary) };
  },
});

function toLibrarySummary(state: LibraryStatus): LibrarySummary {
  const { project, served, last_fetch, diverged, syncing } = state;
  const notes = Object.values(state.universes).reduce((sum, count) => sum + count, 0);
  const problems = state.problems.length + state.more_problems;
  return { project, served, last_fetch, diverged, syncing, notes, error: state.last_error?.code ?? null, problems };
}
