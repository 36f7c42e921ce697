import { Worker } from 'node:worker_threads';
import domino, { type Document, type Element } from '@mixmark-io/domino';
import type { Article } from '../../ports/web.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import type { ConversionResult, PageInput } from './converters.ts';
import { decodeBody } from './decode.ts';
import { selectAll, toPlainMarkdown } from './plain-markdown.ts';
import { findRefresh } from './refresh.ts';

/** Finding a page's main content costs several times what converting it does, and grows steeply with nesting. */
const MAX_ELEMENTS = 8000;
const MAX_DEPTH = 100;
/** A text with fewer letters than this may be a placeholder, such as "Loading" or a request to enable JavaScript. */
const MIN_CONTENT_LETTERS = 150;
/** Up to this ratio, two conversions of the same content differ only by their Markdown annotations. */
const MIN_EXTRA_CONTENT_RATIO = 1.1;

const WARNINGS = {
  'needs-scripts':
    'The page has little or no text, and has scripts that may load its content. usher runs no scripts. Use another source.',
  frames: 'The page has little or no text outside its frames, which usher does not load. Use another source.',
  'no-text': 'The server answered with a page that has no text. Use another source.',
};

const createWarning = (reason: keyof typeof WARNINGS) => ({ warning: WARNINGS[reason], warning_reason: reason });

// Defuddle has extractors that would call a site's API past the dialer.
globalThis.fetch = () => Promise.reject(new Error('This process fetches nothing.'));

// A page can keep this thread too busy to notice that the daemon was killed.
const watchdog = `setInterval(() => process.ppid === ${process.ppid} || process.kill(process.pid, 'SIGKILL'), 500)`;
new Worker(watchdog, { eval: true }).unref();

function isModest(root: Element): boolean {
  let count = 0;
  let level = [root];
  for (let depth = 0; level.length > 0; depth++) {
    count += level.length;
    if (depth > MAX_DEPTH || count > MAX_ELEMENTS) return false;
    level = level.flatMap((element) => Array.from(element.children));
  }
  return true;
}

async function extractMainContent(html: string, url: string): Promise<string> {
  const [{ Defuddle }, { parseHTML }] = await Promise.all([import('defuddle/node'), import('linkedom')]);
  return (await Defuddle(parseHTML(html).document, url, { markdown: true, useAsync: false })).content;
}

/** linkedom, which Defuddle needs, loses a page that leaves out optional tags. domino builds the tree as a browser does. */
function parseDocument(source: string): Document {
  const document = domino.createDocument(source, true);
  for (const inline of selectAll(document, '[src^="data:"]')) inline.removeAttribute('src');
  return document;
}

/** Counts the letters and digits outside link targets. */
const countLetters = (markdown: string) => markdown.replace(/\]\(\S*|[^\p{L}\p{N}\]]+|\]/gu, '').length;

/** Converts `document`, which is parsed from `source`, to Markdown. It removes elements from `document`. */
async function extractText(document: Document, source: string, { url, whole }: PageInput): Promise<string> {
  const isWorthIt = document.body !== null && isModest(document.body);
  const main = isWorthIt ? await extractMainContent(document.outerHTML, url).catch(() => '') : '';
  if (whole) {
    const text = toPlainMarkdown(document, url, true);
    // Defuddle also finds content that is in no rendered element, such as an article in JSON-LD.
    return countLetters(main) > MIN_EXTRA_CONTENT_RATIO * countLetters(text) ? `${text}\n\n${main}`.trim() : text;
  }
  const hasHiddenElements = Boolean(document.querySelector('[hidden]'));
  const text = main.trim() || toPlainMarkdown(document, url, false);
  if (!hasHiddenElements || countLetters(text) >= MIN_CONTENT_LETTERS) return text;
  // A streamed page has its content in a hidden element, until a script moves it.
  const wholeText = toPlainMarkdown(parseDocument(source), url, true);
  return countLetters(wholeText) >= 2 * MIN_CONTENT_LETTERS ? wholeText : text;
}

async function readHtml(source: string, page: PageInput): Promise<Article> {
  const document = parseDocument(source);
  const title = document.title || undefined;
  const refresh = findRefresh(document, page.url, page.response.refresh);
  if (refresh && refresh.delaySeconds <= WEB_LIMITS.refreshSeconds) return { text: '', location: refresh.target };
  const hasScripts = selectAll(document, 'script').some((script) => !/json/i.test(script.getAttribute('type') ?? ''));
  const hasFrames = Boolean(document.querySelector('frame[src], iframe[src]'));
  const text = await extractText(document, source, page);
  if (refresh && !text.trim()) return { text, location: refresh.target };
  if (countLetters(text) >= MIN_CONTENT_LETTERS) return { title, text };
  if (hasScripts) return { title, text, ...createWarning('needs-scripts') };
  return { title, text, ...(hasFrames && createWarning('frames')) };
}

async function readArticle(page: PageInput): Promise<Article> {
  const { type, body = new Uint8Array() } = page.response;
  const start = String.fromCharCode(...body.subarray(0, 4096));
  const isHtml = type ? /^text\/html$|xhtml/.test(type) : /<(!doctype html|html|head|body|meta)\b/i.test(start);
  const { source, decodingWarning } = decodeBody(page.response, isHtml);
  const article = isHtml ? await readHtml(source, page) : { text: source };
  if (decodingWarning && /[\ufffd\0]/.test(`${article.title} ${article.text}`)) {
    return { ...article, warning: decodingWarning, warning_reason: 'invalid-encoding' };
  }
  return article.text.trim() ? article : { ...createWarning('no-text'), ...article };
}

async function convertPage(page: PageInput): Promise<ConversionResult> {
  try {
    const article = await readArticle(page);
    // Markdown can be far longer than its HTML, as when a long base URL is put before every link.
    return article.text.length > WEB_LIMITS.textCharacters ? {} : { article };
  } catch (error) {
    return error instanceof RangeError ? {} : { fault: String((error as Error).stack) };
  }
}

process.on('message', async (page: PageInput) => process.send?.(await convertPage(page)));
