import type { Key } from 'node:readline';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { applyStyle, type Part } from '../../terminal/output.ts';
import { createDecisionPrompt, createHaltPrompt, createMessagePrompt, type Prompt } from './actions.ts';
import {
  type DetailPage,
  getReplyTarget,
  loadAgentPage,
  loadDecisionPage,
  loadEventPage,
  loadHelpPage,
} from './pages.ts';
import { Selection } from './selection.ts';
import type { TeamMonitor } from './team-monitor.ts';

const ROWS_PER_PAGE = 10;
const SCROLL_STEPS: Record<string, number> = {
  up: -1,
  k: -1,
  down: 1,
  j: 1,
  home: -Infinity,
  g: -Infinity,
  end: Infinity,
  G: Infinity,
};
const PAGE_DIRECTIONS: Record<string, 1 | -1> = { pageup: -1, b: -1, pagedown: 1, space: 1 };

/** The UI state and its key handling. */
export class Screen {
  readonly selection: Selection;
  page: DetailPage | undefined;
  prompt: Prompt | undefined;
  /** The outcome of the last key. */
  statusMessage: Part | undefined;
  isDone = false;

  constructor(
    readonly monitor: TeamMonitor,
    private readonly teamFile: string | undefined,
  ) {
    this.selection = new Selection(monitor);
  }

  /** The open decision, if the human can still decide it. */
  get decidable() {
    const decision = this.page?.decision;
    return decision?.yours && this.monitor.decisions.some(({ id }) => id === decision.id) ? decision : undefined;
  }

  /** Pasted text is inserted into the editor, and never interpreted as key commands. */
  paste(text: string): void {
    this.prompt?.editor?.insert(text);
  }

  async press(key: Key): Promise<void> {
    this.statusMessage = undefined;
    const name =
      (key.sequence?.length === 1 && key.sequence > ' ' && key.sequence < '\x7f' ? key.sequence : key.name) ?? '';
    try {
      await (this.prompt ? this.#handlePromptKey(this.prompt, key, name) : key.ctrl || this.#handleCommandKey(name));
    } catch (error) {
      this.statusMessage = applyStyle('red', getErrorMessage(error));
    }
  }

  async #handlePromptKey(prompt: Prompt, key: Key, name: string): Promise<void> {
    const { editor } = prompt;
    if (editor ? name === 'return' || name === 'enter' : name === 'y' && !key.ctrl) {
      // Keep a text prompt open until `run` succeeds, so that a failure doesn't discard the input.
      if (!editor) this.prompt = undefined;
      this.statusMessage = applyStyle('green', await prompt.run(this.monitor.client));
      this.prompt = undefined;
      if (this.page?.decision && !prompt.next) this.page = undefined;
    } else if (!editor || name === 'escape') this.prompt = undefined;
    else if (name === 'tab') this.prompt = prompt.next?.() ?? prompt;
    else editor.press(key);
  }

  async #handleCommandKey(name: string): Promise<void> {
    const { monitor, page, selection } = this;
    const [step, direction] = [SCROLL_STEPS[name], PAGE_DIRECTIONS[name]];
    if (step) return page ? page.pager.scroll(step) : selection.move(step);
    if (direction) return page ? page.pager.scrollPage(direction) : selection.move(direction * ROWS_PER_PAGE);
    if (['s', 'h', 'a', 'r'].includes(name)) return this.#openPrompt(name);
    if (name === '?') this.page = await loadHelpPage(monitor.isReadOnly);
    else if (name === 'd') this.page = await this.#loadOldestDecision();
    else if (page) this.page = ['escape', 'q', 'left', 'backspace'].includes(name) ? undefined : page;
    else if (name === 'return' || name === 'right') this.page = await this.#openSelectedItem();
    else if (name === 'tab') selection.nextList();
    else if (name === 'f') selection.nextFeed();
    else if (name === 'escape') selection.clear();
    else if (name === 'q') this.isDone = true;
  }

  #loadOldestDecision(): Promise<DetailPage> {
    const { client, decisions } = this.monitor;
    const decision = decisions.find(({ yours, arbiter }) => yours && !arbiter) ?? decisions[0];
    if (!decision) throw new Error('No decision is waiting.');
    return loadDecisionPage(client, decision.id);
  }

  async #openSelectedItem(): Promise<DetailPage | undefined> {
    const { client, isReadOnly } = this.monitor;
    const { item } = this.selection;
    if (item?.list === 'decisions') return loadDecisionPage(client, item.decision.id);
    if (item?.list === 'feed') return loadEventPage(item.event, this.teamFile);
    if (item && isReadOnly) throw new Error('A reader handle is not shown transcripts.');
    return item && loadAgentPage(client, item.agent);
  }

  #openPrompt(name: string): void {
    const { monitor, page, decidable } = this;
    if (monitor.isReadOnly) throw new Error('This is a reader handle, so the screen is read-only.');
    if (name === 'h') this.prompt = createHaltPrompt(monitor.status.halted || monitor.isPaused);
    else if (name === 's') this.prompt = this.#createMessagePrompt();
    else if (!page?.decision) throw new Error('Open a decision first: d opens the one that has waited longest.');
    else if (!decidable) throw new Error('This is not waiting for your decision.');
    else if (name === 'r') this.prompt = createDecisionPrompt(decidable, 'reject');
    else if (page.pager.isAllShown) this.prompt = createDecisionPrompt(decidable, 'approve');
    else {
      page.pager.goToUnshown();
      this.statusMessage = applyStyle('yellow', 'Read all of it first. This part was not shown yet.');
    }
  }

  #createMessagePrompt(): Prompt {
    const addresses = this.monitor.agents.map(({ address }) => address);
    if (addresses.length === 0) throw new Error('The team has no agent to write to.');
    const { item } = this.selection;
    const to =
      item?.list === 'agents' ? item.agent.address : item?.list === 'decisions' ? item.decision.from : undefined;
    return createMessagePrompt(addresses, this.page ?? (item?.list === 'feed' ? getReplyTarget(item.event) : { to }));
  }
}
