import type { HarnessName } from '#bus/ports/launcher.ts';
import { claudeCodeDriver } from './claude-code.ts';
import { codexDriver } from './codex.ts';
import { commandDriver } from './command.ts';
import type { HarnessDriver } from './driver.ts';
import { piDriver } from './pi.ts';

export const DRIVERS: Record<HarnessName, HarnessDriver> = {
  'claude-code': claudeCodeDriver,
  pi: piDriver,
  codex: codexDriver,
  command: commandDriver,
};
