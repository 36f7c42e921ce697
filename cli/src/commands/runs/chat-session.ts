import type { TranscriptEvent } from '#bus/features/runs/transcript.ts';
import type { Args, Client, Result } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { applyStyle, printNotice } from '../../terminal/output.ts';
import { describeEvent } from '../../views/run-events.ts';
import { oneLine } from '../../views/single-line.ts';

export type ChatUpdate = Result<'run.follow'>;

const MAX_PROGRESS_WIDTH = 160;

/**
 * The human's side of a conversation with one address. The conversation is stored as mail, and outlives the command.
 */
export class ChatSession {
  /** The seq of the human's last message. */
  seq: number | undefined;
  /** Each agent's latest text, buffered because it may be the final response, which is delivered as mail. */
  readonly #pendingText = new Map<string, string>();

  private constructor(
    private readonly client: Client,
    readonly address: string,
    /** Whether a session that usher didn't launch has the address, so that no end of a turn will be seen. */
    readonly isHeld: boolean,
    private readonly isQuiet: boolean,
    private after: Args<'run.follow'>['after'],
  ) {}

  static async open(client: Client, address: string, isQuiet: boolean): Promise<ChatSession> {
    const { agents } = await client.call('run.list');
    const [role = ''] = address.split(':');
    const agent =
      agents.find((candidate) => candidate.address === address) ??
      agents.find((candidate) => candidate.address === role);
    const isHeld = agent?.address === address && agent.state === 'held';
    if (agent && !agent.harness && !isHeld) {
      const advice = `Give it one in usher.yaml, such as \`harness: claude-code\`, or leave mail with \`usher send ${address}\`.`;
      throw new CliError(`The role "${role}" has no harness, so nothing would answer. ${advice}`);
    }
    if (role !== address && agent?.address !== address) {
      await client.call('thread.create', { role, thread: address.slice(role.length + 1) });
      printNotice(applyStyle('dim', `Made the thread ${address}.`));
    }
    const [log, trail] = await Promise.all([
      client.call('run.log', { address, last: 0 }),
      client.call('trail.read', { last: 1 }),
    ]);
    return new ChatSession(client, address, isHeld, isQuiet, { event: log.next, mail: trail.next });
  }

  async sendMessage(text: string): Promise<number> {
    const { seq } = await this.client.call('message.send', { to: this.address, text, class: 'REQUEST' });
    this.seq = seq;
    this.after.busy = undefined;
    return seq;
  }

  /** Long-polls for an update. The same update is returned again until it is passed to `applyUpdate`. */
  waitForUpdate(): Promise<ChatUpdate> {
    const { address, seq, after } = this;
    return this.client.call('run.follow', { address, seq, after, wait: LIMITS.wait });
  }

  /** Advances the cursor and prints the agents' activity. The caller prints the messages. */
  applyUpdate({ events, next: cursor }: ChatUpdate): void {
    this.after = cursor;
    if (!this.isQuiet) for (const event of events) this.#showProgress(event);
  }

  /** Marks the messages in `shown` as read, up to the first unread message that is not in it. */
  async acknowledge(shown: ReadonlySet<number>): Promise<void> {
    let after: number | undefined;
    for (;;) {
      const { messages } = await this.client.call('inbox.read', { after });
      const firstUnshownIndex = messages.findIndex(({ seq }) => !shown.has(seq));
      after = (firstUnshownIndex < 0 ? messages : messages.slice(0, firstUnshownIndex)).at(-1)?.seq;
      if (after === undefined) return;
    }
  }

  #showProgress(event: TranscriptEvent): void {
    const { type, address } = event;
    const prefix = applyStyle('dim', `  ${address} · `);
    const pendingText = this.#pendingText.get(address);
    if (type !== 'usage') this.#pendingText.delete(address);
    if (pendingText && (type === 'tool' || type === 'text'))
      printNotice(prefix, applyStyle('dim', oneLine(pendingText, 2 * MAX_PROGRESS_WIDTH)));
    if (type === 'text') this.#pendingText.set(address, event.text);
    if (type === 'tool' || type === 'refusal' || type === 'notice')
      printNotice(prefix, ...describeEvent(event, MAX_PROGRESS_WIDTH)[0]);
    if (type === 'end' && event.failed)
      printNotice(prefix, applyStyle('red', 'failed: '), oneLine(event.reason, 2 * MAX_PROGRESS_WIDTH));
  }
}

/** Returns why the agents are blocked on the human, if they all are. */
export function findBlockingReason({ busy, more }: ChatUpdate): string | undefined {
  if (more || busy.length === 0 || !busy.every(({ stuck }) => stuck)) return undefined;
  return busy.map(({ address, state, why }) => `${address} is ${state}: ${why}`).join('\n');
}
