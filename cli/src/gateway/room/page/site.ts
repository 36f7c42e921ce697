import { hash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';
import { createRateLimitError, HttpError } from '../../http/request-guard.ts';
import type { RoomFeed, RoomState } from '../feed.ts';
import { TEAM_UNAVAILABLE_MESSAGE } from '../guests.ts';
import type { RoomLinks } from '../links.ts';
import { HEADERS, type Lists, renderDocument } from './document.ts';
import type { Html } from './html.ts';
import { html } from './html.ts';
import { renderCards, renderJoinInstructions, renderLog } from './parts.ts';

/** The SSE heartbeat interval, which keeps proxies from closing an idle stream. */
const HEARTBEAT_MS = 25_000;

const hashPart = (text: string) => hash('sha1', text, 'base64url');

/** A snapshot of the front page, rendered once and shared by all requests. */
class PageSnapshot {
  /** The markup of each part, keyed by its content hash. */
  readonly parts = new Map<string, string>();
  readonly order: Record<string, string[]> = {};
  readonly version: string;
  page: Buffer | undefined;
  #fullEvent: Buffer | undefined;

  constructor(readonly lists: Lists) {
    for (const [name, parts] of Object.entries<Html[]>(lists)) {
      this.order[name] = parts.map(({ markup }) => {
        const id = hashPart(markup);
        this.parts.set(id, markup);
        return id;
      });
    }
    this.version = hashPart(JSON.stringify(this.order));
  }

  /** Returns the server-sent event that updates a page from `earlier` to this snapshot. */
  createUpdateEvent(earlier?: PageSnapshot): Buffer {
    const parts = Object.fromEntries([...this.parts].filter(([id]) => !earlier?.parts.has(id)));
    return Buffer.from(`data: ${JSON.stringify({ version: this.version, order: this.order, parts })}\n\n`);
  }

  get fullEvent(): Buffer {
    this.#fullEvent ??= this.createUpdateEvent();
    return this.#fullEvent;
  }
}

/** Serves the room's HTML page and its stream of server-sent events. */
export class RoomSite {
  readonly #viewers = new Set<ServerResponse>();
  #snapshot: PageSnapshot | undefined;

  constructor(
    private readonly feed: RoomFeed,
    private readonly links: RoomLinks,
  ) {
    feed.on('change', () => this.#publish());
    setInterval(() => this.#broadcast(Buffer.from(':\n\n')), HEARTBEAT_MS).unref();
  }

  async servePage(response: ServerResponse, query: string): Promise<void> {
    const { links } = this;
    const params = new URLSearchParams(query);
    const [page, after] = [parseQueryInteger(params, 'page') || 1, parseQueryInteger(params, 'after')];
    const state = this.#requireState();
    const snapshot = this.#getSnapshot();
    let body: Buffer | string;
    if (after !== undefined) {
      const history = await this.feed.readHistory(after);
      if (!history) throw createUnavailableError();
      const later =
        history.next !== null &&
        html`<li class="more"><a href="${links.frontPagePath}?after=${history.next}">Later</a></li>`;
      const log = [...renderLog(state, history.events), ...(later ? [later] : [])];
      body = renderDocument(state, links, { join: snapshot.lists.join, log });
    } else if (page > 1) {
      body = renderDocument(state, links, { join: snapshot.lists.join, cards: renderCards(state, links, page) });
    } else {
      snapshot.page ??= Buffer.from(renderDocument(state, links, snapshot.lists, snapshot));
      body = snapshot.page;
    }
    response.writeHead(200, { ...HEADERS, 'content-type': 'text/html; charset=utf-8' }).end(body);
  }

  serveEventStream({ method }: IncomingMessage, response: ServerResponse, query: string): void {
    const snapshot = this.#getSnapshot();
    if (this.#viewers.size >= SHARE_LIMITS.viewers)
      throw createRateLimitError('Too many viewers are following the room live.', HEARTBEAT_MS);
    response.writeHead(200, { ...HEADERS, 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    if (method === 'HEAD') return void response.end();
    response.write(new URLSearchParams(query).get('version') === snapshot.version ? ':\n\n' : snapshot.fullEvent);
    this.#viewers.add(response);
    response.once('close', () => this.#viewers.delete(response));
  }

  #requireState(): RoomState {
    if (!this.feed.state) throw createUnavailableError();
    return this.feed.state;
  }

  #getSnapshot(): PageSnapshot {
    const state = this.#requireState();
    this.#snapshot ??= new PageSnapshot({
      cards: renderCards(state, this.links, 1),
      log: renderLog(state, state.events),
      join: [renderJoinInstructions(state, this.feed.offer, this.links)],
    });
    return this.#snapshot;
  }

  #publish(): void {
    const earlier = this.#snapshot;
    this.#snapshot = undefined;
    if (!this.feed.state) for (const viewer of this.#viewers) viewer.destroy();
    else if (this.#viewers.size > 0 && this.#getSnapshot().version !== earlier?.version)
      this.#broadcast(this.#getSnapshot().createUpdateEvent(earlier));
  }

  /** Disconnects a viewer whose write buffer exceeds `viewerBacklog`. It gets a full snapshot when it reconnects. */
  #broadcast(frame: Buffer): void {
    for (const viewer of this.#viewers) {
      if (viewer.writableLength > SHARE_LIMITS.viewerBacklog) viewer.destroy();
      else viewer.write(frame);
    }
  }
}

const createUnavailableError = () => new HttpError(503, TEAM_UNAVAILABLE_MESSAGE, { 'retry-after': '10' });

function parseQueryInteger(params: URLSearchParams, name: string): number | undefined {
  const value = params.get(name);
  if (value !== null && !/^\d{1,15}$/.test(value)) throw new HttpError(400, `\`${name}\` must be a whole number.`);
  return value === null ? undefined : Number(value);
}
