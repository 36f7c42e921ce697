import type { Client } from '#bus/protocol/client.ts';
import type { DecisionView } from '../../views/decision.ts';
import { Editor } from './editor.ts';
import type { DetailPage } from './pages.ts';

/** A prompt in the footer: a text input if it has an `editor`, and otherwise a yes/no confirmation. */
export interface Prompt {
  label: string;
  editor?: Editor;
  /** What Enter does with the text. */
  verb?: string;
  /** Returns the prompt that Tab switches to. */
  next?(): Prompt;
  /** Performs the action, and returns a status message. */
  run(client: Client): Promise<string>;
}

export function createMessagePrompt(
  addresses: readonly string[],
  { to = '', replyTo }: Pick<DetailPage, 'to' | 'replyTo'>,
  editor = new Editor(),
): Prompt {
  const index = Math.max(0, addresses.indexOf(to));
  const address = addresses[index] as string;
  const reply_to = address === to ? replyTo : undefined;
  return {
    label: `To ${address}${reply_to ? `, answering #${reply_to}` : ''}:`,
    editor,
    verb: 'send',
    next: () => createMessagePrompt(addresses, { to: addresses[(index + 1) % addresses.length] }, editor),
    async run(client) {
      if (editor.text.trim() === '') return 'Nothing was sent.';
      const { seq } = await client.call('message.send', { to: address, text: editor.text, reply_to });
      return `Sent #${seq} to ${address}.`;
    },
  };
}

/** Uses the digest of the displayed decision, and never refetches it. */
export function createDecisionPrompt({ id, digest }: DecisionView, choice: 'approve' | 'reject'): Prompt {
  const editor = choice === 'reject' ? new Editor() : undefined;
  return {
    label: editor ? 'Reject it, with this note:' : `Approve ${id}, digest ${digest?.slice(0, 12)}?`,
    editor,
    verb: choice,
    async run(client) {
      const note = editor?.text.trim() || undefined;
      const { state } = await client.call('decision.resolve', { decision: id, digest: digest ?? '', choice, note });
      return `Decision ${id} is ${state}.`;
    },
  };
}

export function createHaltPrompt(isHalted: boolean): Prompt {
  return {
    label: isHalted ? 'Let the agents work again?' : 'Halt all agent work now?',
    async run(client) {
      await client.call(isHalted ? 'team.resume' : 'team.halt');
      return isHalted ? 'Resumed.' : 'Halted.';
    },
  };
}
