import type { Diagnosis } from '../protocol/errors.ts';
import type { OptionalReason } from '../protocol/reasons.ts';
import type { Environment } from './host.ts';
import type { SandboxOptions, SpawnPlan } from './sandbox.ts';

export const HARNESSES = ['claude-code', 'pi', 'codex', 'command'] as const;
/** The APIs that the relay speaks: Anthropic's Messages, OpenAI's Responses, and OpenAI's Chat Completions. */
export const PROVIDERS = ['anthropic', 'openai', 'openai-chat'] as const;
export const THINKING = ['off', 'low', 'medium', 'high', 'xhigh'] as const;

export type HarnessName = (typeof HARNESSES)[number];
export type ProviderName = (typeof PROVIDERS)[number];

/** A role's model and the way to it, as the team file gives them. */
export interface ModelSettings {
  model?: string;
  fallback?: string;
  thinking?: (typeof THINKING)[number];
  provider?: ProviderName;
  base_url?: string;
  key_env?: string;
  key_file?: string;
}

/** What an agent is told of its place in the team. None of it is a host path or a credential. */
export interface Briefing {
  team: string;
  address: string;
  human: string;
  definition?: string;
  /** Every verb there is, with what it means. `asks` names who decides each use. */
  verbs: { verb: string; means: string; has: boolean; asks?: string }[];
  teammates: { role: string; definition?: string }[];
  sends_to?: string[];
  launches: string[];
  /** The kinds of decision that the role is the arbiter of. */
  arbiter_of: string[];
  libraries: { project: string; universes: string[] }[];
  clones: string[];
  network: string[];
  sandboxed: boolean;
}

/** What a bundle is made from. */
export interface RoleSpec {
  briefing: Briefing;
  tools: readonly { name: string }[];
  persona?: { text: string } | { file: string };
  /** Markdown files, or folders with a SKILL.md. */
  skills: readonly string[];
  harness?: HarnessName;
  /** The program of the `command` harness. */
  command?: readonly string[];
  settings: ModelSettings;
  hasShell: boolean;
  /** Whether the provider may search the web for it. No other tool of the provider's is ever let through. */
  hasProviderSearch: boolean;
  /** The environment of `usher up`, in which the harness and the credential are looked for. The run gets none of it. */
  env: Environment;
}

/** All that the launcher is told of a run. `prepareRunSpec` in calls/launch.ts makes it. */
export interface RunSpec extends RoleSpec {
  /** The run's launch handle, which already holds the address. */
  socket: string;
  surroundings: SandboxOptions;
  /** What went wrong in preparing the workspace. The run gives them as notices. */
  warnings: readonly string[];
}

export interface Bundle {
  /** Each text by its file name, `manifest.json` among them. */
  files: Record<string, string>;
}

/** Whether a role could be launched now, and with what. */
export interface Readiness {
  provider?: ProviderName;
  /** `source` names it for the human. */
  credential?: { source: string; secret: string };
  problems: LaunchProblem[];
}

/** What keeps a role from being launched. `message` is `detail` followed by `fix`. */
export type LaunchProblem = { category: 'credential' | 'harness' | 'sandbox'; message: string } & Diagnosis &
  OptionalReason;

/** A process that the human's own command starts. */
export interface PreparedProcess {
  plan: SpawnPlan;
  /** While this is on, the process reaches neither its model nor the network. */
  setNetworkBlocked(isCutOff: boolean): void;
}

/**
 * What a run reports. Every text in it is the agent's, and so untrusted, and is at most `LIMITS.text` bytes, except
 * that last words may be longer.
 */
export type RunEvent =
  /** One whole message of the model's. */
  | { type: 'text'; text: string }
  /** `tool` is usher's name for it, or the harness's own. `args` is JSON, perhaps cut short. */
  | { type: 'tool'; tool: string; args: string }
  /** A tool's error. `code` is there if it was the broker's refusal. */
  | { type: 'refusal'; tool: string; code?: string; message: string }
  /** One model call. `input` leaves out what was read from the provider's cache, which is `cached`. */
  | { type: 'usage'; model: string; input: number; output: number; cached: number }
  /**
   * For the human, such as that the fallback model took over or that the proxy refused a host. If the run goes on to
   * fail, one that is `lasting` says why, and that trying again won't help.
   */
  | { type: 'notice'; text: string; lasting?: true }
  /**
   * `text` is the turn's last words, and may be empty. With `error`, the turn failed, and its mail was not handled.
   * `kept` says that the mail is in the harness's conversation all the same.
   */
  | { type: 'turn-end'; text: string; error?: string; kept?: boolean }
  /** Always the last. `stopped` says that it was asked to end; `reason` is for the human. */
  | { type: 'exit'; stopped: boolean; reason: string };

export interface Run {
  /** Starts a turn. The one before must have ended. After the exit it does nothing. A `command` gets `messages` too. */
  turn(text: string, messages?: readonly object[]): void;
  /**
   * The events since the last call, waiting until there is one. After the exit, it gives the exit again. If `signal`
   * aborts first it gives none, and none is lost.
   */
  next(signal?: AbortSignal): Promise<RunEvent[]>;
  /** Ends the run, and returns once no process is left. The address's next run resumes the conversation. */
  stop(): Promise<void>;
}

export interface Launcher {
  /**
   * Starts a run, which is killed when `signal` aborts. A turn can be given at once. A missing harness, credential or
   * sandbox is a refusal (`unavailable` or `not-configured`) that tells the human what to do.
   */
  start(spec: RunSpec, signal: AbortSignal): Promise<Run>;
  /**
   * Makes ready for the harness's own interface, or else for a command, which is to be added to the plan's arguments.
   * It is all taken down when `signal` aborts.
   */
  stage(spec: RunSpec, what: 'interface' | 'command', signal: AbortSignal): Promise<PreparedProcess>;
  /** Deletes an address's conversations, so that its next run begins a new one. A process of `usher run` may still be live. */
  forget(spec: RoleSpec): Promise<void>;
  bundle(spec: RoleSpec): Promise<Bundle>;
  inspect(spec: RoleSpec): Promise<Readiness>;
  /** Every credential that `usher login` has stored. */
  listLoginSecrets(): Promise<string[]>;
}

export interface LauncherPorts {
  launcher: Launcher;
}
