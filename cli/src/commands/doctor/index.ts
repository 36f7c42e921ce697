import type { Command } from 'commander';
import { formatCount } from '#bus/protocol/format.ts';
import { loadLazy } from '../../lazy.ts';
import { EXIT_CODES } from '../../terminal/cli-error.ts';
import { applyStyle, isJsonRequested, printLine, printResult } from '../../terminal/output.ts';
import type { CommandFamily } from '../command-family.ts';
import type * as Doctor from './doctor.lazy.ts';
import type { Finding } from './finding.ts';

const STATE_LABELS = {
  ok: applyStyle('green', 'ok  '),
  note: applyStyle('yellow', 'note'),
  problem: applyStyle('red', 'FAIL'),
};
const NAME_WIDTH = 12;

function printFinding({ check, state, detail, fix }: Finding): void {
  const indent = (text: string) => text.trim().replace(/\r?\n/g, `\n${' '.repeat(NAME_WIDTH + 6)}`);
  printLine(STATE_LABELS[state], '  ', applyStyle('bold', check.padEnd(NAME_WIDTH)), indent(detail));
  if (fix) printLine(applyStyle('cyan', 'fix: '.padStart(NAME_WIDTH + 6)), indent(fix));
}

export const doctorCommands: CommandFamily = {
  register(program) {
    program
      .command('doctor')
      .description('check this machine and the team, and say how to fix what is wrong')
      .meta({
        group: 'Get started',
        order: 50,
        examples: ['usher doctor', 'usher doctor bean --live # also asks its model one question'],
        progressLabel: 'Checking',
        suggestFor: ['check'],
      })
      .argument('[role]', "check only this role's harness and credential")
      .option('--live', 'also make one real call to each model, which may cost a little')
      .action(async (role: string | undefined, { live }, command: Command) => {
        const { runChecks } = await loadLazy<typeof Doctor>('doctor');
        const checks: Finding[] = [];
        for await (const finding of runChecks(command, role, live === true)) {
          checks.push(finding);
          if (!isJsonRequested(command)) printFinding(finding);
        }
        const problemCount = checks.filter(({ state }) => state === 'problem').length;
        printResult(command, { ok: problemCount === 0, checks }, () =>
          printLine(
            '\n',
            problemCount > 0
              ? applyStyle('red', `${formatCount(problemCount, 'problem')} to fix.`)
              : 'No problems found.',
          ),
        );
        if (problemCount > 0) process.exitCode = EXIT_CODES.failed;
      });
  },
};
