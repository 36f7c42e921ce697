import { KiB } from './core.ts';

export const SHARE_LIMITS = {
  /** Texts a minute from all guests at one source address. */
  sourceSendsPerMinute: 18,
  /** Texts an hour from all guests at one source address. */
  sourceSendsPerHour: 240,
  /** Texts a minute from all of a room's guests. */
  roomSendsPerMinute: 120,
  /** Joins an hour from one source address. */
  sourceJoinsPerHour: 30,
  /** Previews and invitations a minute from one source address. */
  sourceChoresPerMinute: 60,
  /** Previews and invitations a minute from all of a room's guests. */
  roomChoresPerMinute: 1200,
  /** MiB that all of a team's guests may add to the log in a day. */
  storedMbPerDay: 256,
  /** Seats of a room that guests may hold. */
  seats: 900,
  /** Milliseconds of silence after which a guest's seat can go to a newcomer, when all of those are taken. */
  silenceMs: 3600_000,
  /** Guests that are using a gateway at once. */
  guests: 1000,
  /** Guests at one source address that are using a gateway at once. */
  sourceGuests: 40,
  /** Milliseconds after its last call until a guest no longer counts as using the gateway. Its seat stays. */
  idleMs: 30_000,
  /** Calls of one guest that are under way. */
  guestCalls: 4,
  /** Open connections to a gateway. */
  connections: 4096,
  /** Open connections, and requests under way, from one source address. */
  sourceConnections: 128,
  /** HTTP requests a minute from one source address. */
  sourceRequestsPerMinute: 1200,
  /** Source addresses that a gateway serves in one minute. */
  sources: 100_000,
  /** Bytes in the body of an HTTP request. */
  body: 64 * KiB,
  /** Milliseconds in which an HTTP request must have arrived whole. */
  requestMs: 10_000,
  /** Browsers that follow the page live at once. */
  viewers: 1000,
  /** Bytes of changes that a browser has not taken yet. Past this it is cut off, and connects again. */
  viewerBacklog: 512 * KiB,
  /** Cards that the page can show. It keeps the most recently written. */
  cards: 1000,
  /** Cards on one page. */
  pageCards: 20,
  /** Events of the log on the front page. */
  pageEvents: 50,
  /** Characters of HTML that a card's Markdown may become. A card past this is shown as plain text. */
  cardHtml: 192 * KiB,
  /** Block tokens in a card's Markdown: three for a paragraph or a table's cell. A card past this is shown as plain text. */
  cardTokens: 15_000,
} as const;
