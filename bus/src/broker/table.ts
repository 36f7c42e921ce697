import * as z from 'zod';
import { hasVerb, type Role } from '../team/team.ts';
import type { Call, Operation } from './call.ts';
import type { Context } from './context.ts';
import type { DecisionKind } from './decision-kind.ts';
import type { Steps } from './effects.ts';
import type { Feature } from './feature.ts';
import type { Job } from './jobs.ts';

export interface Tool {
  name: string;
  call: string;
  description: string;
  /** JSON Schema of the arguments. */
  parameters: Record<string, unknown>;
  read_only?: true;
}

/** Answers a call whose verb is under `ask`, in place of its handler. */
export type AskHandler = (ctx: Context, work: Operation, args: unknown, decider: string) => Steps<unknown>;

/** Everything that the broker can be asked to do. What isn't here is refused. */
export class CallTable {
  readonly calls: readonly Call[];
  readonly jobs: ReadonlyMap<string, Job>;
  readonly decisions: ReadonlyMap<string, DecisionKind>;
  readonly #byName = new Map<string, Call>();
  readonly #parameters = new Map<Call, Tool['parameters']>();
  readonly #parsers = new Map<Call, Call['args']>();

  constructor(
    readonly features: readonly Feature[],
    readonly ask: AskHandler,
  ) {
    this.calls = features.flatMap((feature) => feature.calls);
    this.jobs = new Map(features.flatMap((feature) => feature.jobs ?? []).map((job) => [job.name, job]));
    this.decisions = new Map(features.flatMap((feature) => feature.decisions ?? []).map((kind) => [kind.name, kind]));
    for (const call of this.calls) {
      for (const name of call.tool ? [call.name, call.tool] : [call.name]) {
        if (this.#byName.has(name)) throw new Error(`Two calls are named ${name}`);
        this.#byName.set(name, call);
      }
    }
  }

  /** The call with this name, or whose tool has it. */
  find(name: string): Call | undefined {
    return this.#byName.get(name);
  }

  /** The tools of the agent that `ctx` stands for: the calls that `authorize` could let it make. */
  listTools(ctx: Context): Tool[] {
    const { team, role } = ctx;
    if (!role) return [];
    return this.calls.flatMap((call) => {
      const hasRight = !call.verb || hasVerb(role, call.verb) || call.isExempt?.(ctx);
      if (!call.tool || !hasRight || call.isOffered?.(team, role) === false) return [];
      return this.#toTool(call, call.tool, call.describe?.(team, role), describeAskRule(role, call));
    });
  }

  /** The same for every guest, since many clients take a list once, before the guest has a seat. */
  listGuestTools(): Tool[] {
    return this.calls.flatMap((call) =>
      call.tool && call.handles.includes('guest') ? this.#toTool(call, call.tool) : [],
    );
  }

  #toTool(call: Call, name: string, ...notes: (string | undefined)[]): Tool {
    const description = [call.description, ...notes].filter(Boolean).join(' ');
    const tool: Tool = { name, call: call.name, description, parameters: this.getParameters(call) };
    return call.readOnly ? { ...tool, read_only: true } : tool;
  }

  /** The call's schema with a generated fast path. Each is made at its first use, to keep the daemon's start short. */
  getParser(call: Call): Call['args'] {
    let parser = this.#parsers.get(call);
    if (!parser) {
      parser = z.compile(call.args);
      this.#parsers.set(call, parser);
    }
    return parser;
  }

  getParameters(call: Call): Tool['parameters'] {
    let parameters = this.#parameters.get(call);
    if (!parameters) {
      const { $schema: _, ...schema } = z.toJSONSchema(call.args, { io: 'input', override: dropBounds });
      parameters = schema;
      this.#parameters.set(call, parameters);
    }
    return parameters;
  }
}

function describeAskRule(role: Role, { verb, isExempt: exempt }: Call): string | undefined {
  return verb && !exempt && role.ask.has(verb)
    ? 'Each use needs a decision first; the outcome comes as mail.'
    : undefined;
}

/** A model pays for the tool list with every request, and these bounds tell it nothing. The broker still checks them. */
function dropBounds({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  delete jsonSchema.minLength;
  delete jsonSchema.maxLength;
  delete jsonSchema.propertyNames;
  if (jsonSchema.minimum === 0 || jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}
