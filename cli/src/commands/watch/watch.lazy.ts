import type { Command } from 'commander';
import { connectAsHuman, connectWithHeartbeat } from '../../session/session.ts';
import { findTeamFile } from '../../session/team-file.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { isJsonRequested, printLine, redirectOutput } from '../../terminal/output.ts';
import { isLargeEnough, renderFrame, renderSnapshot } from './frame.tsx';
import { Screen } from './screen.ts';
import { TeamMonitor } from './team-monitor.ts';
import { Terminal } from './terminal.ts';
import { collectOutput } from './text.ts';

/** The minimum interval between redraws for team updates. */
const FRAME_MS = 100;
/** The size of the snapshot for non-TTY output. */
const SNAPSHOT_SIZE = { columns: 120, height: 60 };

export async function runWatch(command: Command, socket: string | undefined): Promise<void> {
  const connect = () => (socket ? connectWithHeartbeat(socket) : connectAsHuman(command));
  const client = await connect();
  const { kind } = await client.call('session.describe');
  const monitor = new TeamMonitor(client, kind === 'reader');
  try {
    if (kind !== 'human' && kind !== 'reader') {
      throw new CliError(
        `That is a ${kind} handle. \`usher handle new reader\` makes one to watch with.`,
        EXIT_CODES.misused,
      );
    }
    await monitor.load();
    const screen = new Screen(monitor, socket ? undefined : findTeamFile(command));
    const { status, agents, decisions, feeds } = monitor;
    const hasTerminal = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb';
    if (isJsonRequested(command)) printLine(JSON.stringify({ status, agents, decisions, events: feeds.all }));
    else if (hasTerminal) await runScreenLoop(screen, (onChange) => monitor.follow(connect, onChange));
    else
      process.stdout.write(
        `${renderSnapshot(screen, process.stdout.columns || SNAPSHOT_SIZE.columns, SNAPSHOT_SIZE.height)}\n`,
      );
  } finally {
    monitor.close();
  }
}

/** Runs the render loop, and handles keys sequentially, until the user quits. */
function runScreenLoop(screen: Screen, follow: (onChange: () => void) => Promise<void>): Promise<void> {
  const { monitor } = screen;
  const { stdout } = process;
  let timer: NodeJS.Timeout | undefined;
  let inputQueue = Promise.resolve();
  let queuedCount = 0;
  let drawnFingerprint = '';
  let knownDecisionIds = new Set(monitor.decisions.map(({ id }) => id));

  return new Promise((resolve, reject) => {
    const end = (error?: unknown) => {
      screen.isDone = true;
      terminal.close();
      redirectOutput(undefined);
      clearTimeout(timer);
      if (error instanceof Error) reject(error);
      else resolve();
    };
    const redraw = () => {
      clearTimeout(timer);
      timer = undefined;
      if (screen.isDone) return;
      drawnFingerprint = monitor.fingerprint;
      terminal.paint(renderFrame(screen, stdout.columns, stdout.rows));
      if (monitor.decisions.some(({ id, yours, arbiter }) => yours && !arbiter && !knownDecisionIds.has(id)))
        terminal.bell();
      knownDecisionIds = new Set(monitor.decisions.map(({ id }) => id));
    };
    const onChange = () => {
      if (drawnFingerprint === monitor.fingerprint && !screen.page?.update) return;
      timer ??= setTimeout(() => {
        screen.page?.update?.(monitor.client).catch(() => {});
        redraw();
      }, FRAME_MS);
    };
    const enqueueInput = (action: () => unknown) => {
      queuedCount++;
      const runAction = async () => {
        if (screen.isDone) return;
        await action();
        // Redraw only after the last of a burst of typed keys. Any other key must act on an up-to-date screen.
        if (screen.isDone) end();
        else if (--queuedCount === 0 || !screen.prompt?.editor) redraw();
      };
      inputQueue = inputQueue.then(runAction).catch(end);
    };
    const terminal = new Terminal({
      key: (key) =>
        isLargeEnough(stdout.columns, stdout.rows) ? enqueueInput(() => screen.press(key)) : key.name === 'q' && end(),
      paste: (text) => enqueueInput(() => screen.paste(text)),
      redraw,
      quit: () => end(),
    });
    redirectOutput(collectOutput);
    redraw();
    follow(onChange).catch(end);
  });
}
