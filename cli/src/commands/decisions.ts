import type { Command } from 'commander';
import { loadAllPages, withHumanClient } from '../session/session.ts';
import { requireConfirmation } from '../terminal/input.ts';
import { applyStyle, isJsonRequested, printLine, printResult, printTable } from '../terminal/output.ts';
import { fetchDecision, printDecision } from '../views/decision.ts';
import type { CommandFamily } from './command-family.ts';
import type { CommandMetadata } from './command-metadata.ts';
import { callAndPrint } from './rooms/action.ts';

function registerChoice(program: Command, choice: 'approve' | 'reject', metadata: CommandMetadata): void {
  program
    .command(choice)
    .description(`show a decision, and ${choice} it`)
    .meta(metadata)
    .argument('<id>')
    .option('-y, --yes', "don't ask again at a terminal")
    .option('--digest <digest>', 'only if this is the digest of its subject')
    .option('--note <text>', 'a message for the requester')
    .action((id: string, { yes, digest, note }, command: Command) =>
      withHumanClient(command, async (client) => {
        const decision = await fetchDecision(client, id);
        if (!isJsonRequested(command)) {
          await printDecision(client, decision);
          if (!yes && decision.yours && decision.state === 'pending') await requireConfirmation(`Do you ${choice} it?`);
        }
        const result = await client.call('decision.resolve', {
          decision: id,
          digest: digest ?? decision.digest,
          choice,
          note,
        });
        printResult(command, result, ({ state, halted }) => {
          printLine(`Decision ${id} is ${state}.`);
          if (halted) printLine('The team is halted, so no agent acts on this until you run `usher resume`.');
        });
      }),
    );
}

export const decisionsCommands: CommandFamily = {
  register(program) {
    program
      .command('decisions')
      .description('list the pending decisions, or show one in full')
      .meta({ group: 'Decide', order: 10, examples: ['usher decisions', 'usher decisions d-7f3k92qdm4 # one in full'] })
      .argument('[id]')
      .option('--all', 'list the settled ones too')
      .action((id: string | undefined, { all }, command: Command) =>
        withHumanClient(command, async (client) => {
          if (id) {
            const decision = await fetchDecision(client, id);
            return isJsonRequested(command) ? printLine(JSON.stringify(decision)) : printDecision(client, decision);
          }
          const decisions = await loadAllPages(async (after: number | undefined) => {
            const page = await client.call('decision.list', { after, state: all ? undefined : 'pending' });
            return [page.decisions, page.next];
          });
          printResult(command, { decisions }, () => {
            const rows = decisions.map((d) => [d.id, d.kind, d.state, d.from, d.summary ?? '']);
            if (rows.length > 0) printTable(['ID', 'KIND', 'STATE', 'FROM', 'ASKS'], rows);
            else printLine(all ? 'No decisions.' : 'No decision is pending.');
          });
        }),
      );
    registerChoice(program, 'approve', {
      group: 'Decide',
      order: 20,
      examples: ['usher approve d-7f3k92qdm4 # shows it, then asks'],
    });
    registerChoice(program, 'reject', {
      group: 'Decide',
      order: 30,
      examples: ['usher reject d-7f3k92qdm4 --note "Add a test first"'],
      suggestFor: ['deny'],
    });
    program
      .command('withdraw')
      .description('withdraw a pending request, proposal or vote of your own')
      .meta({ group: 'Decide', order: 40, examples: ['usher withdraw d-7f3k92qdm4'] })
      .argument('<id>')
      .action((decision: string, _, command: Command) =>
        callAndPrint(command, 'decision.withdraw', { decision }, () => `Decision ${decision} is withdrawn.`),
      );
  },

  status({ pending_decisions: count }) {
    if (count > 0) printLine(applyStyle('yellow', `decisions waiting: ${count}`), '; see `usher decisions`');
  },
};
