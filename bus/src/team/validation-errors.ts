import type * as z from 'zod';
import { formatUnknownValue } from '../protocol/suggestions.ts';

const KINDS: Record<string, string> = {
  string: 'text',
  array: 'a list',
  object: 'a map',
  record: 'a map',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a number',
};

/** Words for zod's issues that say what to write instead. Pass it as `error` when parsing. */
export const formatZodIssue: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case 'unrecognized_keys':
      return formatUnknownValue('key', issue.keys[0] ?? '', Object.keys((issue.inst as z.ZodObject).shape));
    case 'invalid_value':
      if (issue.input === undefined) return `This is required. Give one of: ${issue.values.join(', ')}.`;
      return formatUnknownValue('value', String(issue.input), issue.values.map(String));
    case 'invalid_type': {
      const expected = KINDS[issue.expected] ?? issue.expected;
      if (issue.input === undefined) return `This is required. Give ${expected}.`;
      const isSpelt = issue.expected === 'number' && typeof issue.input === 'string' && /\d/.test(issue.input);
      return `This must be ${expected}${isSpelt ? ', in plain digits, with no quotes, separators or unit' : ''}.`;
    }
    case 'invalid_key':
      return issue.issues[0]?.message;
    case 'too_small':
      return issue.minimum === 1 && issue.origin !== 'number' ? 'This must not be empty.' : undefined;
    default:
      return undefined;
  }
};

export interface Problem {
  path: PropertyKey[];
  message: string;
  /** Whether the problem is the last key of the path, and not its value. */
  isKey?: boolean;
}

/** zod's issues as problems. Of a union's branches, the one that got furthest speaks for it. */
export function toProblems(issues: readonly z.core.$ZodIssue[], base: PropertyKey[] = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...base, ...issue.path];
    if (issue.code === 'unrecognized_keys') {
      return [{ path: [...path, issue.keys[0] ?? ''], message: issue.message, isKey: true }];
    }
    const branches = issue.code === 'invalid_union' ? issue.errors : [];
    const deeper = branches.find((branch) =>
      branch.some((inner) => inner.path.length > 0 || inner.code !== 'invalid_type'),
    );
    return deeper ? toProblems(deeper, path) : [{ path, message: issue.message }];
  });
}

/** "roles.bean.can: ..." */
export function formatProblem({ path, message, isKey }: Problem): string {
  const where = (isKey ? path.slice(0, -1) : path).map((key) => String(key).slice(0, 80)).join('.');
  return where ? `${where}: ${message}` : message;
}
