export { trailFeature } from './calls.ts';
export { writeRecordCall } from './records.ts';
export { logTaskEvent } from './task-events.ts';
