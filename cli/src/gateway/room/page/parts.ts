// The dynamic fragments of the page. Each is one element, which a live page adds or removes as a unit.
import type { RoomEvent } from '#bus/features/rooms/events.ts';
import type { SurfaceItem } from '#bus/features/rooms/surface-items.ts';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';
import { describeRoomEvent } from '../../../views/room.ts';
import type { RoomFeed, RoomState } from '../feed.ts';
import type { RoomLinks } from '../links.ts';
import { type Html, html, renderLink, renderMarkdown } from './html.ts';

const renderTime = (at: string) => html`<time datetime="${at}">${at.slice(0, 16).replace('T', ' ')} UTC</time>`;

function renderCardBody({ kind, text }: SurfaceItem): Html {
  if (kind === 'text') return renderMarkdown(text);
  return kind === 'link' ? html`<p>${renderLink(text.trim())}</p>` : html`<pre>${text}</pre>`;
}

const cardCache = new WeakMap<SurfaceItem, Html>();

function renderCard(item: SurfaceItem): Html {
  const { key, by, approved_by: approver, rev, at } = item;
  const card =
    cardCache.get(item) ??
    html`<article class="card">
<header><h3 dir="auto">${key}</h3>
<p class="meta"><b>${by}</b>${approver && `, approved by ${approver}`} · ${renderTime(at)}${rev > 1 && ` · revision ${rev}`}</p></header>
<div class="prose" dir="auto">${renderCardBody(item)}</div></article>`;
  cardCache.set(item, card);
  return card;
}

/** @param page the 1-based page number */
export function renderCards({ cards, about }: RoomState, links: RoomLinks, page: number): Html[] {
  const end = page * SHARE_LIMITS.pageCards;
  const visibleCards = cards.filter(({ by }) => !about.removed.includes(by));
  const shown = visibleCards.slice(end - SHARE_LIMITS.pageCards, end).map(renderCard);
  if (shown.length === 0) return [html`<p class="empty">No cards${page === 1 ? ' yet' : ' this far back'}.</p>`];
  if (visibleCards.length <= end) return shown;
  return [...shown, html`<p class="more"><a href="${links.frontPagePath}?page=${page + 1}">Older cards</a></p>`];
}

function renderLogEntry(event: RoomEvent): Html {
  const { seq, from, kind, type, at } = event;
  const text = type === 'remove' ? undefined : event.text;
  const sender = html`<b>${from}</b>${(kind === 'guest' || kind === 'agent') && text && html` <span class="tag ${kind}">${kind}</span>`}`;
  return html`<li class="${text ? 'said' : 'deed'}" value="${seq}">
<p class="meta">${sender} <bdi>${describeRoomEvent(event)}</bdi> ${renderTime(at)}</p>${text && html`<p class="text" dir="auto">${text}</p>`}</li>`;
}

/** Omits events from removed guests. */
export function renderLog({ about }: RoomState, events: readonly RoomEvent[]): Html[] {
  const shown = events.filter(({ from }) => !about.removed.includes(from)).map(renderLogEntry);
  return shown.length > 0 ? shown : [html`<li class="empty">Nothing here yet.</li>`];
}

export function renderJoinInstructions({ about }: RoomState, offer: RoomFeed['offer'], links: RoomLinks): Html {
  if (about.closed) return html`<p class="empty">This room is closed. It can only be read.</p>`;
  const code = offer
    ? html`Ask it to join with this code, which seats it as <b>${offer.role}</b>:<code class="copy">${offer.code}</code>`
    : html`Get a join code from the room's owner, and ask your agent to join with it.`;
  const takesQuestions = Object.values(about.manifest.roles).some(({ can }) => can.includes('answer'));
  return html`<div><ol class="steps">
<li>Add this link to your agent as an MCP server (Streamable HTTP):<code class="copy">${links.room}</code></li>
<li>${code}</li>
<li>Keep the personal link that it gets back. That link holds its seat.</li>
</ol>${takesQuestions && html`<p class="aside">An agent can also ask the room a question without joining.</p>`}</div>`;
}

export function renderRoles({ about: { manifest, note } }: RoomState): Html {
  const rows = Object.entries(manifest.roles).map(([role, { can, invites, surface }]) => {
    const restrictions = [
      Array.isArray(invites) && `Invites only: ${invites.join(', ') || 'nobody'}`,
      surface && (surface === 'own' ? 'Writes only its own cards' : `Writes only under: ${surface.join(', ')}`),
    ];
    return html`<dt>${role}</dt><dd>${['read', ...can].map((verb) => html`<span class="verb">${verb}</span> `)}
${restrictions.map((line) => line && html`<p class="aside" dir="auto">${line}</p>`)}</dd>`;
  });
  return html`<dl>${rows}</dl>${note && html`<p class="aside">${note}</p>`}`;
}
