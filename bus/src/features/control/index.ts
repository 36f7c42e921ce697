export { handlesFeature } from './handles.ts';
export { controlFeature } from './lifecycle.ts';
export { sessionFeature } from './session.ts';
export { getHaltTopic, isHalted, teamFeature } from './team.ts';
