import * as z from 'zod';
import { cursorArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { createCaller } from '../../broker/context.ts';
import type { Decision } from '../../broker/decision-kind.ts';
import { Refusal } from '../../protocol/errors.ts';
import { abbreviateCommit } from '../../protocol/format.ts';
import { KiB } from '../../protocol/limits/core.ts';
import { takePage } from '../../protocol/pagination.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { paginateText } from '../../protocol/text-page.ts';
import { findDecision, raiseDecision, settleDecision } from '../decisions/index.ts';
import {
  findApprovedRequirements,
  findRequirementsVersion,
  hasRequirements,
  listProjectsWithRequirements,
  type ProjectWithRequirements,
  requirementsDecision,
} from './approved-requirements.ts';
import { truncateLines } from './excerpts.ts';
import { findProject, PROJECT_CALL, projectArg } from './projects.ts';
import { parseRequirements } from './requirement-ids.ts';
import { readFileHistory, readProjectFile } from './spec.ts';

const TEXT_BYTES = 16 * KiB;
const IDS_BYTES = 2 * KiB;

export const listRequirementsCall = defineCall({
  name: 'requirement.list',
  handles: ['launch', 'human'],
  verb: 'read_team',
  tool: 'list_requirements',
  description: 'The requirements in the version that the human approved. A task must cite one.',
  isOffered: PROJECT_CALL.isOffered,
  args: z.strictObject({ project: projectArg, after: cursorArg.optional() }),
  readOnly: true,
  guard: (ctx, { project }) =>
    project === undefined
      ? listProjectsWithRequirements(ctx.team)
      : [findProject(ctx, project)].filter(hasRequirements),
  *run(ctx, { after = 0 }, projects) {
    const versions = projects.map((project) => ({ project, version: findApprovedRequirements(ctx, project) }));
    const allRequirements = versions.flatMap(({ project, version }) =>
      [...(version?.byId.values() ?? [])].map((item) => ({ ...item, project: project.name })),
    );
    const files = versions.map(({ project: { name, requirements }, version }) => ({
      project: name,
      path: requirements,
      commit: version?.commit_id ?? null,
      decision: version?.decision ?? null,
      pending: findRequirementsVersion(ctx, `${ctx.caller.team}/${name}`, false)?.decision,
    }));
    const { items, more } = takePage(allRequirements.slice(after), undefined, 24 * KiB);
    return { requirements: items, files, next: more ? after + items.length : null };
  },
});

export const proposeRequirementCall = defineCall({
  ...PROJECT_CALL,
  name: 'requirement.propose',
  handles: ['launch', 'human'],
  verb: 'raise_decisions',
  tool: 'propose_requirements',
  description: 'Asks the human to approve the requirements file as the target branch has it now.',
  getFingerprint: (project: ProjectWithRequirements) => PROJECT_CALL.getFingerprint(project),
  bindArgs: (ctx, args, project: ProjectWithRequirements) => PROJECT_CALL.bindArgs(ctx, args, project),
  isOffered: (team) => listProjectsWithRequirements(team).length > 0,
  args: z.strictObject({ project: projectArg }),
  guard(ctx, { project: name }): ProjectWithRequirements {
    const [firstProject, secondProject] = listProjectsWithRequirements(ctx.team);
    const project = findProject(ctx, name ?? (secondProject ? undefined : firstProject?.name));
    if (hasRequirements(project)) return project;
    throw new Refusal('not-configured', `"${project.name}" names no \`requirements\` file in usher.yaml.`, {
      reason: 'project-key-missing',
      project: project.name,
      key: 'requirements',
    });
  },
  *run(ctx, _, project) {
    const { name, requirements: path } = project;
    const { team } = ctx.caller;
    const { target, commit: readCommit, text: source } = yield* readProjectFile(ctx, project, path);
    const [{ commit = readCommit, why = undefined } = {}] = yield* readFileHistory(
      ctx,
      project,
      target,
      readCommit,
      path,
    );
    const text = ctx.broker.secrets.redact(source);
    const items = parseRequirements(text);
    if (items.length === 0) {
      const advice = 'Start a line, heading or list item with an id such as R1 or REQ-12 for each.';
      throw new Refusal('conflict', `${quoteValue(path)} has no requirements. ${advice}`);
    }
    const approvedVersion = findApprovedRequirements(ctx, project);
    if (approvedVersion?.commit_id === commit) return { decision: approvedVersion.decision, state: 'approved', commit };
    const pending = findRequirementsVersion(ctx, `${team}/${name}`, false);
    if (pending?.commit_id === commit && pending.path === path)
      return { decision: pending.decision, state: 'pending', commit };

    const systemContext = ctx.impersonateCaller(createCaller(team, 'usher'));
    if (pending) settleDecision(systemContext, findDecision(ctx.store, pending.decision) as Decision, 'withdrawn');
    const ids = new Set(items.map(({ id }) => id));
    const formatIds = (requirementIds: Iterable<string>) =>
      truncateLines([...requirementIds], IDS_BYTES).replaceAll('\n', ', ');
    const page = paginateText(text, 0, TEXT_BYTES);
    const truncationNotice =
      page.next === null
        ? ''
        : `\n… \`usher project file ${path} --commit ${abbreviateCommit(commit)}\` shows all of it.`;
    const subject = {
      project: name,
      path,
      commit,
      note: why && `You didn't write this version. ${why}`,
      ids: formatIds(ids),
      added: (approvedVersion && formatIds([...ids].filter((id) => !approvedVersion.byId.has(id)))) || undefined,
      removed:
        (approvedVersion && formatIds([...approvedVersion.byId.keys()].filter((id) => !ids.has(id)))) || undefined,
      text: page.text + truncationNotice,
    };
    // Self-approval is not allowed, so usher raises the decision on the human's behalf.
    const { id } = raiseDecision(ctx.role ? ctx : systemContext, requirementsDecision, { subject });
    ctx.store.run(
      `INSERT INTO requirements (decision, team, project, path, commit_id, items, is_approved)
       VALUES (?, ?, ?, ?, ?, ?, 0)`,
      id,
      team,
      name,
      path,
      commit,
      JSON.stringify(items),
    );
    return { decision: id, state: 'pending', commit };
  },
});
