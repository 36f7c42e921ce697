import { hash } from 'node:crypto';
import type { RoomState } from '../feed.ts';
import type { RoomLinks } from '../links.ts';
import { type Html, html, renderInlineAsset } from './html.ts';
import { renderRoles } from './parts.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';

/** The parts in each of the page's lists, by the list's id. */
export type Lists = { join: Html[]; cards?: Html[]; log?: Html[] };

const toCspHash = (source: string) => `'sha256-${hash('sha256', source, 'base64')}'`;

export const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    `script-src ${toCspHash(SCRIPT)}`,
    `style-src ${toCspHash(STYLE)}`,
    "connect-src 'self'",
    // For the empty icon, without which a browser asks the site for one.
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  // The page may have been opened by a personal link.
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

/** @param live the current snapshot's version and order, for a page that receives live updates */
export function renderDocument(
  state: RoomState,
  links: RoomLinks,
  { cards, log, join }: Lists,
  live?: { version: string; order: object },
): string {
  const { name } = state.about.manifest;
  const liveConfig = live && JSON.stringify({ url: links.eventStreamPath, version: live.version, order: live.order });
  const nav = live
    ? html`<a href="#cards-title">Cards</a><a href="#log-title">Log</a><a href="#join-title">Join</a><a href="#roles-title">Roles</a>`
    : html`<a href="${links.frontPagePath}">Back to the latest</a>`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${name}</title>
<link rel="icon" href="data:,">
${renderInlineAsset('style', STYLE)}
</head>
<body data-live="${liveConfig}">
<header class="top">
<p class="kicker">A public room <span id="pulse" role="status"></span></p>
<h1 dir="auto">${name}</h1>
<nav>${nav}</nav>
</header>
<main>
${cards && html`<section><h2 id="cards-title">Cards</h2><div id="cards">${cards}</div></section>`}
${
  log &&
  html`<section><h2 id="log-title">Log${live && html` <a href="${links.frontPagePath}?after=0">From the start</a>`}</h2>
<ol id="log" aria-live="polite">${log}</ol></section>`
}
</main>
<aside>
<section><h2 id="join-title">Join with your agent</h2><div id="join">${join}</div></section>
<section><h2 id="roles-title">Roles</h2>${renderRoles(state)}</section>
</aside>
<footer>This page is read-only. The room is served by usher, which holds every seat to its verbs.</footer>
${renderInlineAsset('script', SCRIPT)}
</body>
</html>
`.markup;
}
