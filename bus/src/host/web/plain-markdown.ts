import type { Document, Element } from '@mixmark-io/domino';
import Turndown from 'turndown';

const INVISIBLE_ELEMENTS = 'script, style, template, svg, iframe';

export const selectAll = (root: Element, selector: string) => Array.from(root.querySelectorAll(selector));

export function getBaseUrl(document: Document, url: string): string {
  return URL.parse(document.querySelector('base[href]')?.getAttribute('href') ?? '', url)?.href ?? url;
}

const turndown = new Turndown({ headingStyle: 'atx', bulletListMarker: '-' })
  .addRule('code', {
    filter: ['pre'],
    replacement(_, { textContent: code }) {
      const longest = (code.match(/`+/g) ?? []).reduce((limit, run) => Math.max(limit, run.length), 2);
      const fence = '`'.repeat(longest + 1);
      return `\n\n${fence}\n${code.replace(/\n$/, '')}\n${fence}\n\n`;
    },
  })
  .addRule('cell', {
    filter: ['td', 'th'],
    replacement: (content) => `| ${content.trim().replace(/\n+/g, ' ').replaceAll('|', '\\|')} `,
  })
  .addRule('row', {
    filter: ['tr'],
    replacement: (cells, row) =>
      `${cells}|\n${row.getAttribute('data-first') ? `${'| --- '.repeat(row.children.length)}|\n` : ''}`,
  })
  .addRule('rows', { filter: ['thead', 'tbody', 'tfoot'], replacement: (rows) => rows });

/** A page as Markdown with no guess at what matters in it, beyond what its own `main` and `nav` say. */
export function toPlainMarkdown(document: Document, url: string, whole: boolean): string {
  const mains = whole ? [] : selectAll(document, 'main, [role=main]');
  const root = mains.length === 1 && mains[0]?.textContent.trim() ? mains[0] : document.body;
  if (!root) return '';
  for (const element of selectAll(root, whole ? INVISIBLE_ELEMENTS : `${INVISIBLE_ELEMENTS}, [hidden], nav`))
    element.remove();
  for (const table of selectAll(root, 'table')) table.querySelector('tr')?.setAttribute('data-first', 'row');

  const base = getBaseUrl(document, url);
  for (const name of ['href', 'src']) {
    for (const element of selectAll(root, `[${name}]`)) {
      const target = URL.parse(element.getAttribute(name) ?? '', base);
      if (target && target.protocol !== 'javascript:') element.setAttribute(name, target.href);
      else element.removeAttribute(name);
    }
  }
  return turndown.turndown(root);
}
