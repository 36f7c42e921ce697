import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import type { Environment } from '#bus/ports/host.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { type Json, parseJson, toStringValue } from '../drivers/driver.ts';
import type { Upstream } from '../launch/credentials.ts';
import { findPolicyViolation, MODEL_CALLS, type RelayPolicy } from './policy.ts';
import { ProviderClient } from './provider.ts';
import { TokenCounter, type TokenUsage } from './tokens.ts';

export interface RelaySettings extends RelayPolicy {
  upstream: Upstream;
  /** For the host's own proxy settings. */
  env: Environment;
  /** What the harness has in place of the credential. With no sandbox, other users can reach the relay's port. */
  key: string;
  fallback?: string;
  count(model: string, tokens: TokenUsage): void;
  notice(text: string, lasting?: true): void;
  /** @throws a `Refusal` while no call may go out */
  ensureOpen(): void;
}

const RETURNED_HEADERS =
  /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|(anthropic|x)-ratelimit-.*|x-codex-.*)$/;

/** The relay's own answer, in a shape that both vendors' clients show. */
class RelayError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(`usher: ${message}`);
  }
}

/** The body of a message, or nothing if it is longer than `most`. */
async function readBody(stream: Readable, limit: number): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes <= limit) chunks.push(chunk);
  }
  return bytes > limit ? undefined : Buffer.concat(chunks).toString();
}

const isUnavailable = (status: number) => status === 404 || status === 429 || status >= 500;

/** One run's way to its model: it checks each call, adds the credential, and streams the reply back. */
class Relay {
  readonly provider: ProviderClient;
  #inFlight = 0;

  constructor(private readonly settings: RelaySettings) {
    this.provider = new ProviderClient(settings.upstream, settings.env);
  }

  async handle(asked: IncomingMessage, answer: ServerResponse): Promise<void> {
    const hungUp = new AbortController();
    answer.on('close', () => answer.writableFinished || hungUp.abort());
    this.#inFlight++;
    try {
      const url = this.#admit(asked);
      const body = await this.#read(asked, url);
      const { reply, model, requestBody } = await this.#sendRequest(url, asked, body, hungUp.signal);
      const headers = Object.fromEntries(Object.entries(reply.headers).filter(([name]) => RETURNED_HEADERS.test(name)));
      if (reply.statusCode >= 300) {
        const said = (await readBody(reply.body, LAUNCH_LIMITS.modelEvent)) ?? '';
        if (reply.statusCode === 401) {
          this.#reportCredentialError();
          // A harness takes this for a token that it can renew, but it has none.
          headers['x-should-retry'] = 'false';
        }
        answer.writeHead(reply.statusCode, headers).end(this.provider.redact(said));
        return;
      }
      answer.writeHead(reply.statusCode, headers).flushHeaders();
      const counter = this.#createCounter(
        url,
        model,
        requestBody,
        `${headers['content-type']}`.includes('event-stream'),
      );
      try {
        for await (const chunk of reply.body) {
          counter.push(chunk);
          if (!answer.write(chunk)) await once(answer, 'drain', { signal: hungUp.signal });
        }
      } catch (error) {
        counter.finish(hungUp.signal.aborted ? 'aborted' : 'failed');
        throw error;
      }
      counter.finish('closed');
      answer.end();
    } catch (error) {
      if (answer.headersSent || hungUp.signal.aborted) answer.destroy();
      else this.#sendError(answer, error);
    } finally {
      this.#inFlight--;
    }
  }

  #admit({ method, url: path, headers }: IncomingMessage): URL {
    const { key, upstream } = this.settings;
    const given = [headers['x-api-key'], headers.authorization?.replace(/^Bearer /i, '')].map((it) =>
      Buffer.from(`${it}`),
    );
    if (!given.some((it) => it.length === key.length && timingSafeEqual(it, Buffer.from(key)))) {
      throw new RelayError(401, "That is not this run's key. Use the one in the run's environment.");
    }
    const url = URL.parse(path ?? '', 'http://relay');
    const calls = MODEL_CALLS[upstream.provider];
    if (method !== 'POST' || !url || !calls.includes(url.pathname)) {
      throw new RelayError(403, `The relay forwards only model calls: POST to ${calls.join(', ')}.`);
    }
    if (this.#inFlight > LAUNCH_LIMITS.modelCalls) {
      throw new RelayError(429, `A run may make ${LAUNCH_LIMITS.modelCalls} model calls at once. Wait for one to end.`);
    }
    return url;
  }

  async #read(asked: IncomingMessage, url: URL): Promise<object & Json> {
    const text = await readBody(asked, LAUNCH_LIMITS.modelRequest);
    if (text === undefined)
      throw new RelayError(413, `A model call may be ${LAUNCH_LIMITS.modelRequest} bytes at most.`);
    const body = parseJson(text);
    if (!body || Array.isArray(body)) {
      throw new RelayError(
        400,
        `A model call must be a JSON object, not compressed, of at most ${LIMITS.jsonValues} values.`,
      );
    }
    const objection = findPolicyViolation(body, this.settings);
    if (objection) {
      this.settings.notice(`The relay refused a model call that used ${objection}.`);
      throw new RelayError(403, `This role may not use ${objection}. Do without it.`);
    }
    // This API leaves the count out of a stream unless it is asked for.
    const isUncounted = url.pathname.endsWith('/completions') && body.stream;
    return isUncounted
      ? Object.assign(body, { stream_options: { ...body.stream_options, include_usage: true } })
      : body;
  }

  /** The body is written anew, so that the provider reads what was checked, whatever keys the text repeated. */
  async #sendRequest(url: URL, { headers }: IncomingMessage, body: NonNullable<Json>, signal: AbortSignal) {
    const { fallback, notice } = this.settings;
    const attempt = async (sent: object, model: string) => {
      this.settings.ensureOpen();
      signal.throwIfAborted();
      const requestBody = JSON.stringify(sent);
      try {
        return { reply: await this.provider.call(url, headers, requestBody, signal), model, requestBody };
      } catch (error) {
        // The provider charges for the input even if the harness disconnects before the reply begins.
        if (signal.aborted) this.#createCounter(url, model, requestBody, false).finish('aborted');
        throw error;
      }
    };
    const model = toStringValue(body.model);
    const first = await attempt(body, model);
    if (!fallback || fallback === model || !isUnavailable(first.reply.statusCode)) return first;
    void first.reply.body.dump();
    notice(`${model} is unavailable, so ${fallback} takes over until it is back.`);
    return attempt({ ...body, model: fallback }, fallback);
  }

  #createCounter(url: URL, model: string, requestBody: string, isStream: boolean): TokenCounter {
    return new TokenCounter(isStream, requestBody, (tokens) => {
      if (!url.pathname.endsWith('count_tokens')) this.settings.count(model, tokens);
    });
  }

  #reportCredentialError(): void {
    const source = this.settings.upstream.credential?.source;
    const what = source ? `refused the credential from ${source}` : 'wants a credential';
    const next = source
      ? 'Give a valid one: `usher status` shows which is in use.'
      : "Name it in the role's `key_env` or `key_file`: the provider's usual key is not sent to a role's `base_url`.";
    this.settings.notice(`${this.provider.host} ${what}. ${next}`, true);
  }

  #explain(error: unknown): RelayError {
    if (error instanceof RelayError) return error;
    // A harness tries again after this status.
    if (error instanceof Refusal) return new RelayError(503, error.message);
    const cause = (error as NodeJS.ErrnoException).code ?? this.provider.redact(getErrorMessage(error));
    const unreachable = `The provider could not be reached (${cause}).`;
    this.settings.notice(`${this.provider.host}: ${unreachable}`);
    return new RelayError(502, unreachable);
  }

  #sendError(answer: ServerResponse, error: unknown): void {
    const { status, message } = this.#explain(error);
    const type = status >= 500 ? 'api_error' : 'invalid_request_error';
    answer.writeHead(status, { 'content-type': 'application/json' });
    answer.end(JSON.stringify({ type: 'error', error: { type, message } }));
  }
}

export function createRelay(settings: RelaySettings): Server {
  const relay = new Relay(settings);
  // A harness's idle connection must not be closed under its next call.
  const server = createServer({ keepAliveTimeout: 0 }, (asked, answer) => void relay.handle(asked, answer));
  return server.on('close', () => relay.provider.close());
}
