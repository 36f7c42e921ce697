import type { Signatures } from '../broker/call.ts';
import { CallTable } from '../broker/table.ts';
import { controlFeature, handlesFeature, sessionFeature, teamFeature } from './control/index.ts';
import { decisionsFeature, notifyFeature, requestCallApproval } from './decisions/index.ts';
import { libraryFeature } from './library/index.ts';
import { mailFeature } from './mail/index.ts';
import { maintenanceFeature } from './maintenance/index.ts';
import { reposFeature } from './repos/index.ts';
import { roomsFeature } from './rooms/index.ts';
import { agentsFeature, launchFeature, runsFeature } from './runs/index.ts';
import { shareFeature } from './share/index.ts';
import { tasksFeature } from './tasks/index.ts';
import { trailFeature } from './trail/index.ts';
import { webFeature } from './web/index.ts';

const features = [
  sessionFeature,
  mailFeature,
  agentsFeature,
  trailFeature,
  libraryFeature,
  webFeature,
  roomsFeature,
  shareFeature,
  decisionsFeature,
  notifyFeature,
  tasksFeature,
  reposFeature,
  runsFeature,
  launchFeature,
  handlesFeature,
  teamFeature,
  controlFeature,
  maintenanceFeature,
];

/** The calls of every feature. */
export const callTable = new CallTable(features, requestCallApproval);

export type Calls = Signatures<(typeof features)[number]['calls'][number]>;
