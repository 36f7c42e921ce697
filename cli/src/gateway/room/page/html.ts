import MarkdownIt from 'markdown-it';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';

/** Trusted markup. Only this module constructs it, so any other string is escaped before it reaches the page. */
class Html {
  constructor(readonly markup: string) {}
}

export type { Html };

type Piece = Html | string | number | false | null | undefined | readonly Piece[];

const markdown = new MarkdownIt({ html: false, linkify: true });

function toMarkup(piece: Piece): string {
  if (piece instanceof Html) return piece.markup;
  if (Array.isArray(piece)) return piece.map(toMarkup).join('');
  return piece || piece === 0 ? markdown.utils.escapeHtml(String(piece)) : '';
}

/** A template whose values are escaped, for use as content or within double quotes. */
export function html(strings: TemplateStringsArray, ...pieces: Piece[]): Html {
  return new Html(strings.map((string, i) => string + toMarkup(pieces[i])).join(''));
}

const REL = 'nofollow noopener noreferrer ugc';
const isWebLink = (url: string) => /^(https?:\/\/|mailto:)\S+$/i.test(url);

export function renderLink(url: string, label = url): Html {
  return isWebLink(url) ? html`<a href="${url}" rel="${REL}">${label}</a>` : html`${label}`;
}

markdown.validateLink = isWebLink;
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

// Render an image as a link: loading it would leak the reader's address to its host.
markdown.renderer.rules.image = (tokens, i) => {
  const url = String(tokens[i]?.attrGet('src') ?? '');
  return renderLink(url, `Image: ${tokens[i]?.content || url}`).markup;
};

markdown.core.ruler.push('fit', ({ tokens }) => {
  for (const token of tokens.flatMap((block) => [block, ...(block.children ?? [])])) {
    if (token.type === 'link_open') token.attrSet('rel', REL);
    // Demote a card's headings below the page's own.
    if (token.type.startsWith('heading_')) token.tag = `h${Math.min(6, Number(token.tag[1]) + 2)}`;
    // Table alignment is emitted as a `style` attribute, which the content security policy forbids.
    const align = token.attrGet('style');
    if (align) token.attrs = [['class', String(align).replace('text-align:', '')]];
  }
});

class TokenLimitError extends Error {}

// Missing table cells are padded, so a short input can expand to very many tokens. Abort parsing at the limit.
markdown.block.State = class extends markdown.block.State {
  override push(...args: Parameters<InstanceType<typeof markdown.block.State>['push']>) {
    if (this.tokens.length >= SHARE_LIMITS.cardTokens) throw new TokenLimitError();
    return super.push(...args);
  }
};

/** A text that exceeds `cardTokens` or `cardHtml` is shown as plain text. */
export function renderMarkdown(text: string): Html {
  try {
    const markup = markdown.render(text);
    if (markup.length <= SHARE_LIMITS.cardHtml) return new Html(markup);
  } catch (error) {
    if (!(error instanceof TokenLimitError)) throw error;
  }
  return html`<pre>${text}</pre>`;
}

/** Wraps the page's own script or style sheet, without escaping it. */
export function renderInlineAsset(tag: 'script' | 'style', source: string): Html {
  return new Html(`<${tag}>${source}</${tag}>`);
}
