import type { ProviderName, RoleSpec, RunEvent } from '#bus/ports/launcher.ts';
import { hasTooManyValues } from './json-size.ts';

/** Where things are, as the harness's process finds them. */
export interface HarnessPaths {
  /** The bundle, read-only. */
  bundle: string;
  /** A copy of the harness's settings that it may write. It is thrown away after the run. */
  config: string;
  workspace: string;
}

/** The way to the model. `key` opens only this run's relay. */
export interface RelayEndpoint {
  provider: ProviderName;
  url: string;
  key: string;
  isSubscription: boolean;
}

export interface Invocation {
  /** A command that runs the harness, whose words follow. */
  through?: string[];
  args: string[];
  env: Record<string, string>;
}

/** What a harness itself reports. The rest of a run's events come from the host. */
export type HarnessEvent = Exclude<RunEvent, { type: 'exit' }>;

export interface HarnessTransport {
  /** Writes one JSON line to the harness. */
  send(message: object): void;
  report(event: HarnessEvent): void;
}

/** One process's side of a harness's protocol. */
export interface HarnessSession {
  turn(text: string, messages: readonly object[]): void;
  /** Takes one JSON line from the harness. An agent with a shell can forge these, so no shape is certain. */
  receive(message: Json): void;
}

/** All that usher knows of one harness. */
export interface HarnessDriver {
  /** What the user installs. The `command` harness has none. */
  program?: { name: string; package: string };
  /** The folder of the config in which the harness keeps conversations. It alone outlives the run. */
  conversations?: string;
  /** Whether the harness, and not the relay, turns to the fallback model. */
  fallsBackItself?: boolean;
  /** The harness's settings, by file name. They are part of the bundle, so they hold no path and no key. */
  buildSettings(spec: RoleSpec, provider: ProviderName | undefined): Record<string, string>;
  /** Files for the config that differ from run to run. */
  runFiles?(paths: HarnessPaths, relayed: RelayEndpoint): Record<string, string>;
  invoke(spec: RoleSpec, paths: HarnessPaths, relayed: RelayEndpoint | undefined, isInterface: boolean): Invocation;
  createSession(transport: HarnessTransport, spec: RoleSpec, paths: HarnessPaths): HarnessSession;
}

/** A parsed JSON value that can be looked into without checks. Take its leaves with `textOf` and `listOf`. */
export type Json = { readonly [key: string]: Json } | undefined;

export const toStringValue = (value: unknown): string => (typeof value === 'string' ? value : '');

export const listOf = (value: unknown): Json[] => (Array.isArray(value) ? value : []);

export const countOf = (value: unknown): number => (Number.isSafeInteger(value) ? Math.max(0, value as number) : 0);

/** Nothing if `text` is not a JSON object or array, or has more than `LIMITS.jsonValues` values. */
export function parseJson(text: string): Json {
  if (hasTooManyValues(text)) return undefined;
  try {
    const value = JSON.parse(text);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

export const formatJsonFile = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** The text of a message's content, which is a string or a list of blocks. */
export function getContentText(content: unknown): string {
  const blocks = listOf(content).filter((block) => toStringValue(block?.type) === 'text');
  return toStringValue(content) || blocks.map((block) => toStringValue(block?.text)).join('\n');
}

const normalizeToolName = (name: unknown) => toStringValue(name).replace(/^(mcp__)?usher__/, '');

export function createToolEvent(name: unknown, args: unknown): HarnessEvent {
  return { type: 'tool', tool: normalizeToolName(name), args: JSON.stringify(args ?? {}) };
}

const extractJson = (text: string) => parseJson(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));

/** Why a turn failed, in the provider's own sentence if the harness passed on its whole reply. */
export const extractErrorMessage = (text: unknown): string =>
  toStringValue(extractJson(toStringValue(text))?.error?.message) || toStringValue(text);

/** A tool's error, which is the broker's refusal if it is that JSON. */
export function createToolErrorEvent(name: unknown, text: string): HarnessEvent {
  const refusal = extractJson(text);
  const [code, message] = [toStringValue(refusal?.code), toStringValue(refusal?.message)];
  return {
    type: 'refusal',
    tool: normalizeToolName(name),
    ...(code && message ? { code, message } : { message: text }),
  };
}
