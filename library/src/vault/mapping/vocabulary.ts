import { NOTE_TYPES, type NoteType } from '#bus/protocol/library.ts';
import { foldText } from '../fold.ts';
import { findLeadingNumber, isCalledChapter } from './reading-order.ts';

/** What writers call things, in folder names and as a front matter `type`. An English plural is implied. */
const WORDS = {
  character:
    'character, cast, people, person, npc, protagonist, antagonist, dramatis personae, personnage, personaje, ' +
    'personagens, personaggi, figuren, charaktere, персонажи, персонаж, 人物, 角色, 登場人物, キャラクター, 인물',
  place:
    'place, location, setting, locale, region, city, cities, town, geography, lieu, lieux, lugar, lugares, luoghi, ' +
    'ort, orte, schauplätze, места, локации, 地点, 地點, 地区, 地理, 地理风貌, 場所, 장소',
  research: 'research, reference, source, research note, recherche, investigación, 资料, 資料, 研究',
  tracker: 'tracker, tracking, timeline, continuity, chronology, 时间线, 年表',
  summary: 'summary, summaries, synopsis, synopses, recap, outline, résumé, resumen, 摘要, 大纲, 梗概, あらすじ',
  chapter: 'chapter, chapitre, capítulo, capitoli, kapitel, главы, глава, 章节, 章節',
  manuscript: 'manuscript, manuscrit, manuscrito, manuskript, рукопись, 正文, 原稿, 本文',
  scene: 'scene, scène, szenen, escena',
  playground: 'playground, sandbox, non canon, noncanon, what if',
  template: 'template, templater, vorlage, vorlagen, plantilla, modèle, шаблоны, 模板, 模版, テンプレート, 템플릿',
} satisfies Record<NoteType, string> & Record<string, string>;

export type Meaning = keyof typeof WORDS;

const MEANINGS = new Map(
  Object.entries(WORDS).flatMap(([meaning, words]) => words.split(', ').map((word) => [word, meaning as Meaning])),
);

/** A name's words, without the numbers, emoji and punctuation that people sort and mark folders by. */
function splitNameWords(name: string): string[] {
  return foldText(name).match(/\p{L}[\p{L}\p{M}]*/gu) ?? [];
}

function findMeaning(words: readonly string[]): Meaning | undefined {
  const phrase = words.join(' ');
  return MEANINGS.get(phrase) ?? MEANINGS.get(phrase.replace(/s$/, ''));
}

/** What a front matter `type` means. */
export function findTypeMeaning(value: string): Meaning | undefined {
  return findMeaning(splitNameWords(value));
}

const QUALIFIER = /^(main|major|minor|side|supporting|secondary|other|key|my|story|plot|world|chapter|scene|book)$/;
const CONTAINER = /^(sheets|profiles|notes|files|bios|list)$/;

/** What a folder holds, going by a name such as `04 Characters`, `Minor Characters` or `Places & Maps`. */
export function findDirectoryMeaning(name: string): Meaning | undefined {
  // "Chapter 3" is one chapter, and not where they all are.
  if (/\p{L}[\s_-]*\d+$/u.test(name)) return undefined;
  const words = splitNameWords(name.split(/ (?:&|and) /i)[0] ?? '');
  if (words.at(-1) === 'templates') return 'template';
  if (words.length > 1 && CONTAINER.test(words.at(-1) ?? '')) return toNoteType(findMeaning(words.slice(0, -1)));
  return findMeaning(words) ?? (QUALIFIER.test(words[0] ?? '') ? toNoteType(findMeaning(words.slice(1))) : undefined);
}

export function toNoteType(meaning: Meaning | undefined): NoteType | undefined {
  return NOTE_TYPES.find((type) => type === meaning);
}

/** What templates are made for, besides what `WORDS` has, and what else their names say. */
const FORM_WORD = new RegExp(
  '^(new|blank|empty|default|basic|simple|copy|v|for|note|sheet|profile|bio|page|entry|daily|weekly|monthly|journal|' +
    'novel|beat|arc|event|faction|organi[sz]ation|item|object|creature|race|species|culture|religion|magic|system|' +
    'worldbuilding|lore)s?$',
);

/**
 * Whether a name says only that it is a template, and of what: a usual kind of note, or what its folder holds. So
 * `Character Template` and `Guilds/Guild Template` are templates, and `DNA Template` is a title.
 */
export function isTemplateName(stem: string, directoryName: string): boolean {
  if (!/template|模板/i.test(stem)) return false;
  const words = splitNameWords(stem.replaceAll('模板', ' template '));
  if (!words.includes('template') || (isCalledChapter(stem) && Number(findLeadingNumber(stem)) > 0)) return false;
  const held = splitNameWords(directoryName);
  const isKind = (word: string) =>
    findMeaning([word]) ||
    QUALIFIER.test(word) ||
    FORM_WORD.test(word) ||
    held.includes(word) ||
    held.includes(`${word}s`);
  return stem.startsWith('_') || words.every(isKind);
}
