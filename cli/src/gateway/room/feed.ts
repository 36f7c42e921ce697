import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RoomEvent } from '#bus/features/rooms/events.ts';
import type { SurfaceItem } from '#bus/features/rooms/surface-items.ts';
import type { Client, Result } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';

/** Changes within this interval are batched into one page update. */
const MIN_UPDATE_INTERVAL_MS = 200;
/** How many events to scan for the front page. It exceeds `pageEvents`, because some are filtered out. */
const MAX_SCANNED_EVENTS = 10 * SHARE_LIMITS.pageEvents;
/** Event types that invalidate the result of `share.describe`. */
const DESCRIPTION_EVENT_TYPES = ['invite', 'revoke', 'join', 'remove', 'close'];

/** Hides administrative events and guests' membership changes, which would displace messages. */
function isShown({ type, kind }: RoomEvent): boolean {
  return !['invite', 'revoke', 'consent', ...(kind === 'guest' ? ['join', 'leave', 'lapse'] : [])].includes(type);
}

export interface RoomState {
  about: Result<'share.describe'>;
  /** The most recently written first. */
  cards: SurfaceItem[];
  /** The latest, oldest first. */
  events: RoomEvent[];
}

/** A cache of the room's state for the page, updated over one connection regardless of the number of viewers. */
export class RoomFeed extends EventEmitter<{ change: [] }> {
  /** Undefined while the team is unreachable. */
  state: RoomState | undefined;
  #client: Client | undefined;
  #cursor = 0;

  constructor(
    readonly room: string,
    private readonly code?: string,
  ) {
    super();
  }

  /** The join code to display to visitors, while it is valid. */
  get offer(): { code: string; role: string } | undefined {
    const role = this.state?.about.role;
    return role && this.code ? { code: this.code.trim().toUpperCase(), role } : undefined;
  }

  /** Reads the history first, so that any change made during the other reads comes after the cursor. */
  async load(client: Client): Promise<void> {
    const { room } = this;
    let page = await client.call('room.read', { room, last: MAX_SCANNED_EVENTS });
    let events = keepLatestEvents([], page.events);
    for (
      let readCount = page.events.length;
      page.more && readCount < MAX_SCANNED_EVENTS;
      readCount += page.events.length
    ) {
      page = await client.call('room.read', { room, after: page.next });
      events = keepLatestEvents(events, page.events);
    }
    let cards: SurfaceItem[] = [];
    for (let after: string | null | undefined; after !== null; ) {
      const { items, next }: Result<'surface.read'> = await client.call('surface.read', { room, after });
      cards = sortNewestFirst([...cards, ...items]);
      after = next;
    }
    const about = await client.call('share.describe', { code: this.code });
    this.#client = client;
    this.#cursor = page.next;
    this.#setState({ about, cards, events });
  }

  /** Long-polls the room until the connection fails. */
  async follow(client: Client): Promise<never> {
    for (;;) {
      const page = await client.call('room.read', { room: this.room, after: this.#cursor, wait: LIMITS.wait });
      if (page.events.length > 0) await this.#applyEvents(client, page.events);
      this.#cursor = page.next;
      // Polling a closed room returns immediately, so wait for the disconnect instead. The next call then throws.
      if (page.ended) await client.closed;
      else if (!page.more) await sleep(MIN_UPDATE_INTERVAL_MS);
    }
  }

  clear(): void {
    this.#client = undefined;
    this.#setState(undefined);
  }

  /** Returns the page of events after the cursor `after`. `next` is null on the last page. */
  async readHistory(after: number): Promise<{ events: RoomEvent[]; next: number | null } | undefined> {
    const page = await this.#client?.call('room.read', { room: this.room, after }).catch(() => undefined);
    return page && { events: page.events.filter(isShown), next: page.more ? page.next : null };
  }

  async #applyEvents(client: Client, events: RoomEvent[]): Promise<void> {
    const previous = this.state as RoomState;
    const keys = new Set(events.flatMap(({ key }) => key ?? []));
    const reads = [...keys].map((key) => client.call('surface.read', { room: this.room, key }));
    const written = (await Promise.all(reads)).flatMap(({ items }) => items);
    const isChanged = events.some(({ type }) => DESCRIPTION_EVENT_TYPES.includes(type));
    this.#setState({
      about: isChanged ? await client.call('share.describe', { code: this.code }) : previous.about,
      cards: sortNewestFirst([...written, ...previous.cards.filter(({ key }) => !keys.has(key))]),
      events: keepLatestEvents(previous.events, events),
    });
  }

  #setState(state: RoomState | undefined): void {
    this.state = state;
    this.emit('change');
  }
}

function keepLatestEvents(previous: RoomEvent[], newEvents: RoomEvent[]): RoomEvent[] {
  return [...previous, ...newEvents.filter(isShown)].slice(-SHARE_LIMITS.pageEvents);
}

function sortNewestFirst(cards: SurfaceItem[]): SurfaceItem[] {
  return cards.sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, SHARE_LIMITS.cards);
}
