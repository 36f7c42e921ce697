import { basename, dirname, relative } from 'node:path';
import type { Context } from '../../broker/context.ts';
import type { Steps } from '../../broker/effects.ts';
import type { CommitRange, ProtectionRules } from '../../ports/repos.ts';
import { Refusal } from '../../protocol/errors.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import type { Team } from '../../team/team.ts';
import { type Project, runRepoEffect } from './projects.ts';

/** Returns what the team file makes protected in `project`, which includes the files that its roles are started from. */
export function getProtectionRules({ place, roles }: Team, project: Project): ProtectionRules {
  const roleFiles = [...roles.values()].flatMap(({ persona, skills, command }) => [
    ...(persona?.file ? [persona.file] : []),
    ...skills,
    ...(command?.files ?? []),
  ]);
  // If the remote is a bare repository or a URL, the team file's directory is assumed to be a checkout of it.
  const roots = [dirname(place.file), project.remote.replace(/^file:\/\/|\/\.git\/?$/g, '')];
  const teamPaths = roots
    .filter((root) => root.startsWith('/'))
    .flatMap((root) => [place.file, ...roleFiles].map((file) => relative(root, file)))
    .filter((path) => !/^(\.\.(\/|$)|$)/.test(path));
  const { gates, setup, spec, requirements = spec } = project;
  return {
    commands: [...setup, ...gates],
    paths: [...new Set([basename(place.file), spec, requirements, ...teamPaths])].sort(),
    entries: project.protected,
  };
}

/** Returns the protected paths that differ across `range`. Only the human can approve a landing that has any. */
export function* listProtectedChanges(ctx: Context, project: Project, range: CommitRange): Steps<string[]> {
  const rules = getProtectionRules(ctx.team, project);
  return yield* runRepoEffect(ctx, project, ({ gates }, repo) => gates.listProtectedChanges(repo, range, rules));
}

/** Refuses a commit after which a `gates` entry could not run, since every later landing would then fail. */
export function* checkGatesRemain(ctx: Context, project: Project, range: CommitRange): Steps<void> {
  const entry = yield* runRepoEffect(ctx, project, ({ gates }, repo) =>
    gates.findBrokenEntry(repo, range, project.gates),
  );
  if (entry === undefined) return;
  const cause = `After this commit the gate ${quoteValue(entry)} could not run, so nothing else could land: its script is deleted, moved or made a link, or it matches too many.`;
  const advice = 'Restore the script, or ask the human to change `gates` in usher.yaml first.';
  throw new Refusal('conflict', `${cause} ${advice}`, { reason: 'gate-removed', entry });
}
