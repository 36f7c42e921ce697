import type { IncomingHttpHeaders } from 'node:http';
import { type Dispatcher, EnvHttpProxyAgent } from 'undici';
import type { Environment } from '#bus/ports/host.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import type { Upstream } from '../launch/credentials.ts';

/** No header that picks an account, a project or a route is among these. */
const FORWARDED_HEADERS =
  /^(accept|user-agent|anthropic-(version|beta)|openai-beta|originator|session[-_]id|x-app|x-(stainless|codex|claude-code)-.*)$/;

/** A role's provider, and the one place where its credential is used. It follows no redirect. */
export class ProviderClient {
  readonly #agent: Dispatcher;
  readonly #base: URL;

  constructor(
    private readonly upstream: Upstream,
    env: Environment,
  ) {
    this.#base = new URL(upstream.baseUrl);
    const variable = (name: string) => env[name] ?? env[name.toUpperCase()] ?? '';
    const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(this.#base.hostname);
    this.#agent = new EnvHttpProxyAgent({
      httpProxy: variable('http_proxy'),
      httpsProxy: variable('https_proxy'),
      noProxy: isLocal ? '*' : variable('no_proxy'),
      headersTimeout: LAUNCH_LIMITS.modelSilenceMs,
      bodyTimeout: LAUNCH_LIMITS.modelSilenceMs,
    });
  }

  get host(): string {
    return this.#base.host;
  }

  /** @param asked the harness's URL, whose path is a model call */
  call(asked: URL, given: IncomingHttpHeaders, body: string, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const { provider, credential } = this.upstream;
    const headers = Object.fromEntries(Object.entries(given).filter(([name]) => FORWARDED_HEADERS.test(name)));
    headers['content-type'] = 'application/json';
    if (provider === 'anthropic' && credential?.kind === 'key') headers['x-api-key'] = credential.secret;
    else if (credential) headers.authorization = `Bearer ${credential.secret}`;

    // By custom, Anthropic's base URL stops before the version and OpenAI's after it. Either is taken for both.
    const base = this.#base.pathname.replace(/\/+$/, '');
    const hasVersion = provider === 'anthropic' ? base.endsWith('/v1') : base !== '';
    const query = new URLSearchParams(this.#base.search);
    if (asked.searchParams.get('beta') === 'true') query.set('beta', 'true');
    const path = base + asked.pathname.slice(hasVersion ? '/v1'.length : 0) + (query.size > 0 ? `?${query}` : '');
    return this.#agent.request({ origin: this.#base.origin, path, method: 'POST', headers, body, signal });
  }

  /** Some providers quote the key in their errors. */
  redact(text: string): string {
    const secret = this.upstream.credential?.secret;
    return secret ? text.replaceAll(secret, '[withheld]') : text;
  }

  close(): void {
    void this.#agent.destroy();
  }
}
