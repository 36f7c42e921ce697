export { agentsFeature } from './agent-list.ts';
export { runsFeature } from './calls.ts';
export { launchFeature } from './launch/calls.ts';
export { getRunRegistry } from './run-registry.ts';
