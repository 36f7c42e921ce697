import type { Verb } from './verbs.ts';

export interface Definition {
  can: readonly Verb[];
  /** Verbs that need the human's decision each time. */
  ask?: readonly Verb[];
  /** The definitions whose roles it may launch. */
  launches?: readonly string[] | 'all';
}

const reader: Definition = { can: ['send', 'read_library'] };
const researcher: Definition = { can: [...reader.can, 'web'] };
const teamVerbs: Verb[] = [...reader.can, 'read_team', 'rooms', 'record', 'raise_decisions', 'work_tasks'];
const reviewer: Definition = { can: [...teamVerbs, 'fetch', 'shell'] };
const pm: Definition = { can: [...teamVerbs, 'create_tasks', 'launch'], launches: ['coder', 'reviewer'] };

export const DEFINITIONS = {
  ideas: reader,
  proofreader: reader,
  'fact-checker': reader,
  continuity: reader,
  companion: researcher,
  research: researcher,
  reviewer,
  coder: { can: [...reviewer.can, 'push'], ask: ['land'] },
  pm,
  chief: { can: [...pm.can, 'web'], launches: 'all' },
} satisfies Record<string, Definition>;

export type DefinitionName = keyof typeof DEFINITIONS;

export const DEFINITION_NAMES = Object.keys(DEFINITIONS) as [DefinitionName, ...DefinitionName[]];
