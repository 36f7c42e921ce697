import { createParser } from 'eventsource-parser';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { countOf, type Json, listOf, parseJson, toStringValue } from '../drivers/driver.ts';
import { estimateOutputTokens, estimateTokens } from './estimate.ts';

export interface TokenUsage {
  input: number;
  output: number;
  cached: number;
}

/** How a reply ended: the provider closed it, the harness disconnected, or the provider's connection failed. */
type ReplyEnd = 'closed' | 'aborted' | 'failed';

const LAST_EVENTS = ['message_stop', 'response.completed', 'response.incomplete', 'response.failed'];

function isFailure(event: NonNullable<Json>): boolean {
  if (event.error || ['error', 'response.failed'].includes(toStringValue(event.type))) return true;
  return listOf(event.choices).some((choice) => toStringValue(choice?.finish_reason) === 'error');
}

/**
 * Reads a reply as it passes, and reports its tokens once: before its end is passed on, or when it is cut off.
 * The provider's counts are used where it gives them. Output that passed after the last count is estimated, and so is
 * the input of a call that has no count and did not fail.
 */
export class TokenCounter {
  /** Anthropic gives the counts in two events, and repeats some. */
  readonly #usage: Record<string, Json> = {};
  readonly #decoder = new TextDecoder();
  readonly #events = createParser({ onEvent: ({ data }) => this.#readEvent(data) });
  /** Estimated output since the last count. The Responses API sends it up to three times, so the largest is used. */
  #uncounted = { deltas: 0, items: 0, whole: 0 };
  #whole = '';
  #unread = 0;
  #hasFailed = false;
  #isReported = false;

  constructor(
    private readonly isStream: boolean,
    private readonly requestBody: string,
    private readonly report: (tokens: TokenUsage) => void,
  ) {}

  push(chunk: Uint8Array): void {
    this.#unread += chunk.length;
    const text = this.#decoder.decode(chunk, { stream: true });
    if (this.#unread > LAUNCH_LIMITS.modelEvent) this.#uncounted.deltas += estimateTokens(text);
    else if (this.isStream) this.#events.feed(text);
    else this.#whole += text;
  }

  finish(end: ReplyEnd): void {
    if (this.#isReported) return;
    if (end === 'failed') this.#hasFailed = true;
    const reply = parseJson(this.#whole);
    if (reply) this.#readMessage(reply, reply.usage);
    // Some servers stream under another content type, or leave out the blank line after the last event.
    else this.#events.feed(`${this.#whole}\n\n`);
    if (!reply && this.#whole.trimStart().startsWith('{')) this.#uncounted.deltas += estimateTokens(this.#whole);
    // A reply that the provider closed with no output at all is a failure too, such as a proxy's error page.
    if (end === 'closed' && this.#getOutputTokens() === 0) this.#hasFailed = true;
    this.#reportOnce();
  }

  #getOutputTokens(): number {
    const counted = countOf(this.#usage.output_tokens ?? this.#usage.completion_tokens);
    return counted + Math.ceil(Math.max(...Object.values(this.#uncounted)));
  }

  #reportOnce(): void {
    if (this.#isReported) return;
    this.#isReported = true;
    const usage = this.#usage;
    // OpenAI counts cached tokens within the input, and Anthropic beside it.
    const within = countOf((usage.input_tokens_details ?? usage.prompt_tokens_details)?.cached_tokens);
    const given = countOf(usage.input_tokens ?? usage.prompt_tokens);
    const input = Math.max(0, given - within) + countOf(usage.cache_creation_input_tokens);
    const cached = within + countOf(usage.cache_read_input_tokens);
    // Without an estimate, disconnecting early would be free. Some servers report zero for a count that they lack.
    const needsEstimate = input + cached === 0 && !this.#hasFailed;
    this.report({
      input: needsEstimate ? Math.ceil(estimateTokens(this.requestBody)) : input,
      output: this.#getOutputTokens(),
      cached,
    });
  }

  #readEvent(data: string): void {
    this.#unread = 0;
    const event = parseJson(data);
    if (event) this.#readMessage(event, event.usage ?? event.message?.usage ?? event.response?.usage);
    else if (data !== '[DONE]') this.#uncounted.whole = estimateTokens(data);
    if (data === '[DONE]' || LAST_EVENTS.includes(toStringValue(event?.type))) this.#reportOnce();
  }

  #readMessage(message: NonNullable<Json>, usage: Json): void {
    const type = toStringValue(message.type);
    if (isFailure(message)) this.#hasFailed = true;
    const uncounted = this.#uncounted;
    if (type === 'response.output_item.done') uncounted.items += estimateOutputTokens(message.item);
    else if (message.response) uncounted.whole = estimateOutputTokens(message.response.output);
    else if (type !== 'error' && !type.endsWith('.done')) uncounted.deltas += estimateOutputTokens(message);
    if (!usage) return;
    for (const [key, value] of Object.entries(usage)) if (value !== null) this.#usage[key] = value;
    if (countOf(usage.output_tokens ?? usage.completion_tokens) > 0)
      this.#uncounted = { deltas: 0, items: 0, whole: 0 };
  }
}
