import { defineFeature } from '../../broker/feature.ts';
import { checkCitation, requirementsDecision } from './approved-requirements.ts';
import { getProjectFileCall, getProjectFilesCall, saveProjectFileCall } from './files.ts';
import { runGateCall } from './gates.ts';
import { landingInDoubtJob } from './landing/in-doubt-job.ts';
import { landingJob } from './landing/job.ts';
import { getProjectDiffCall, landDecision, readLandingCall } from './landing/review.ts';
import { listRequirementsCall, proposeRequirementCall } from './requirements.ts';
import { readSpecCall } from './spec.ts';
import {
  discardCommitsCall,
  getProjectCommitCall,
  getProjectLandingsCall,
  getProjectStatusCall,
  getRepoStatus,
} from './status.ts';
import { fetchCloneCall, landCommitCall, pushBranchCall } from './working.ts';
import { getWorkspaceDiffCall, prepareWorkspaceCall } from './workspace.ts';

const agentCalls = [
  fetchCloneCall,
  pushBranchCall,
  landCommitCall,
  readLandingCall,
  readSpecCall,
  listRequirementsCall,
  proposeRequirementCall,
];
const humanCalls = [
  prepareWorkspaceCall,
  getWorkspaceDiffCall,
  runGateCall,
  getProjectStatusCall,
  getProjectLandingsCall,
  getProjectCommitCall,
  getProjectDiffCall,
  discardCommitsCall,
  getProjectFilesCall,
  getProjectFileCall,
  saveProjectFileCall,
];

export const reposFeature = defineFeature({
  calls: [...agentCalls, ...humanCalls],
  jobs: [landingJob, landingInDoubtJob],
  checkCitation,
  decisions: [landDecision, requirementsDecision],
  getStatus: getRepoStatus,
});

export { listRepoEntries } from './projects.ts';
export { prepareWorkspace } from './workspace.ts';
