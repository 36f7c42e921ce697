export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f7f5f0; --card: #fff; --ink: #22201c; --soft: #6b665c; --line: #e2ddd2; --wash: #efebe2;
  --accent: #1d6a5a; --guest: #8a5310;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, monospace;
  --serif: Charter, 'Iowan Old Style', Georgia, serif;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #171715; --card: #201f1d; --ink: #ebe7de; --soft: #a39d90; --line: #35332e; --wash: #2a2925;
    --accent: #6fcab5; --guest: #e3ae68;
  }
}
* { box-sizing: border-box; }
body {
  display: grid; grid-template-columns: minmax(0, 1fr); gap: 0 3rem;
  max-width: 68rem; margin: 0 auto; padding: 0 1rem;
  background: var(--page); color: var(--ink);
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; -webkit-text-size-adjust: 100%;
}
@media (min-width: 56rem) {
  body { grid-template-columns: minmax(0, 1fr) 20rem; padding: 0 2rem; }
  .top, footer { grid-column: 1 / -1; }
}
a { color: var(--accent); text-underline-offset: 0.15em; }
p, ol, dl, dd, h1, h2, h3 { margin: 0; }
section { margin-top: 2rem; }
footer { margin-top: 3rem; padding: 1rem 0 2rem; border-top: 1px solid var(--line); }
footer, .aside, .meta, .empty { color: var(--soft); font-size: 0.85rem; }

.top { padding-top: 2.25rem; border-bottom: 1px solid var(--line); overflow: hidden; }
.top h1 { font: 700 clamp(1.8rem, 6vw, 2.6rem)/1.2 var(--serif); margin: 0.25rem 0; }
.kicker, h2 { color: var(--soft); font-size: 0.78rem; font-weight: 600; letter-spacing: 0.07em; text-transform: uppercase; }
#pulse:not(:empty)::before { content: '\\25CF'; margin: 0 0.35em 0 0.6em; }
#pulse.live { color: var(--accent); }
nav { display: flex; gap: 1.5rem; }
nav a { padding: 0.65rem 0; font-weight: 500; text-decoration: none; }
h2 { display: flex; justify-content: space-between; margin-bottom: 0.75rem; scroll-margin-top: 1rem; }
h2 a { font-weight: 400; letter-spacing: 0; text-transform: none; }

/* Nothing that somebody wrote may paint outside its own box, where it could pass for another's. */
.card, #log li, dd { overflow: hidden; }
.card, #join > div { background: var(--card); border: 1px solid var(--line); border-radius: 0.6rem; }
.card { margin-bottom: 1rem; padding: clamp(1rem, 3vw, 1.6rem); }
.card > header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 0 1rem; }
.card > header h3 { color: var(--accent); font: 600 0.85rem/1.6 var(--mono); }
.meta b { color: var(--ink); font-weight: 600; }
time { white-space: nowrap; }
.prose { font: 1.08rem/1.6 var(--serif); }
.prose > *, .prose blockquote > * + * { margin: 0.85rem 0 0; }
.prose :is(h3, h4, h5, h6) { font-size: 1.08rem; line-height: 1.25; margin-top: 1.3rem; }
.prose h3 { font-size: 1.55rem; }
.prose h4 { font-size: 1.25rem; }
.prose > :first-child { margin-top: 0.85rem; }
.prose :is(ul, ol) { padding-inline-start: 1.4rem; }
.prose blockquote { padding-inline-start: 1rem; border-inline-start: 3px solid var(--line); color: var(--soft); }
.prose hr { border: 0; border-top: 1px solid var(--line); }
.prose table { display: block; overflow-x: auto; border-collapse: collapse; font-size: 0.95rem; overflow-wrap: normal; }
.prose :is(th, td) { padding: 0.3rem 0.8rem; border-bottom: 1px solid var(--line); text-align: start; }
.prose :is(th, td).center { text-align: center; }
.prose :is(th, td).right { text-align: right; }
code, pre { background: var(--wash); border-radius: 0.3rem; font: 0.85rem/1.5 var(--mono); }
code { padding: 0.1em 0.3em; }
pre { padding: 0.75rem; overflow-x: auto; }
pre code { padding: 0; }
.more { padding: 0.5rem 0; text-align: center; }

#log { padding: 0; list-style: none; }
#log li { padding: 0.3rem 0 0.3rem 0.9rem; border-left: 2px solid var(--line); }
#log .said { margin: 0.5rem 0; padding-block: 0.4rem; border-color: var(--accent); }
#log .said:has(.guest) { border-color: var(--guest); }
#log .deed b { color: inherit; }
#log time { margin-left: 0.3em; font-size: 0.78rem; }
.text { max-height: 24rem; overflow-y: auto; white-space: pre-wrap; }
.tag, .verb { display: inline-block; padding: 0 0.45em; border-radius: 0.3rem; background: var(--wash); font-size: 0.75rem; }
.tag.guest { color: var(--guest); }

#join > div { padding: 1rem; font-size: 0.92rem; }
.steps { padding-left: 1.2rem; }
.steps li + li, .steps + p, dl + p { margin-top: 0.8rem; }
.copy { display: block; margin-top: 0.4rem; padding: 0.5rem 0.6rem; font-size: 0.78rem; -webkit-user-select: all; user-select: all; }
dt { font-weight: 600; }
dd + dt { margin-top: 0.7rem; }
.verb { font-family: var(--mono); line-height: 1.7; }
`;
