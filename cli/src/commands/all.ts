import { callCommands } from './call.ts';
import type { CommandFamily } from './command-family.ts';
import { decisionsCommands } from './decisions.ts';
import { demoCommands } from './demo/index.ts';
import { doctorCommands } from './doctor/index.ts';
import { handleCommands } from './handle.ts';
import { initCommands } from './init/index.ts';
import { integrationsCommands } from './integrations/index.ts';
import { launchCommands } from './launch.ts';
import { libraryCommands } from './library/index.ts';
import { logCommands } from './log.ts';
import { mailCommands } from './mail.ts';
import { maintenanceCommands } from './maintenance/index.ts';
import { notifyCommands } from './notify.ts';
import { reposCommands } from './repos/index.ts';
import { roomsCommands } from './rooms/index.ts';
import { runCommands } from './run.ts';
import { runsCommands } from './runs/index.ts';
import { shareCommands } from './share.ts';
import { tasksCommands } from './tasks.ts';
import { createTeamCommands } from './team/index.ts';
import { watchCommands } from './watch/index.ts';
import { whyCommands } from './why/index.ts';

const featureFamilies = [
  runsCommands,
  watchCommands,
  mailCommands,
  logCommands,
  whyCommands,
  decisionsCommands,
  notifyCommands,
  libraryCommands,
  roomsCommands,
  shareCommands,
  tasksCommands,
  reposCommands,
  launchCommands,
  runCommands,
  handleCommands,
  callCommands,
  doctorCommands,
  maintenanceCommands,
  integrationsCommands,
  demoCommands,
];

/** All command families. `usher status` prints their sections in this order. */
export const families: CommandFamily[] = [initCommands, createTeamCommands(featureFamilies), ...featureFamilies];
