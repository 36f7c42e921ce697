import type { Refusal } from '../protocol/errors.ts';
import { redactJoinCodes } from '../protocol/join-code.ts';
import { LIMITS } from '../protocol/limits/core.ts';
import type { Broker } from './broker.ts';
import type { Context } from './context.ts';
import type { Execution } from './execution.ts';
import { encodeRefusalRow } from './refusal-row.ts';
import { isStorageQuotaSpent } from './storage-quota.ts';

const MINUTE_MS = 60_000;

/** Records refusals. Past an account's quota they are only counted, so that earning them can't fill the disk. */
export class RefusalRecorder {
  /** For each account that is past its quota, how to write its summary now. */
  readonly #summaries = new Map<string, { counts: Record<string, number>; write(): void }>();

  constructor(private readonly broker: Broker) {}

  /** `then` follows once the record, and whatever the refusal was based on, is on disk. */
  record(execution: Execution, account: string, refusal: Refusal, then?: () => void): void {
    execution.runUncheckedStep((ctx) => {
      const meter = `refusals ${account}`;
      if (ctx.store.getRetryDelay(meter, LIMITS.refusalsPerMinute, ctx.now) > 0)
        this.#count(execution, account, refusal);
      else this.#log(ctx, meter, execution, refusal);
    }, then);
  }

  writeSummaries(): void {
    for (const summary of this.#summaries.values()) summary.write();
  }

  #log(ctx: Context, meter: string, { authorization }: Execution, { code, message, details }: Refusal): void {
    const row = encodeRefusalRow(message, details, (text) => redactJoinCodes(this.broker.secrets.redact(text)));
    // The name of an unknown call is the caller's own text, and so stays out of the facts.
    const verb = details.verb as string | undefined;
    const facts = { call: authorization.operation?.name, code, verb, ...row.facts, handle: ctx.handle?.id };
    // A message may quote the request, so at the storage quota only the quota's own is stored.
    const isStored = details.reason === 'storage-quota' || !isStorageQuotaSpent(ctx);
    ctx.log({ type: 'refusal', meter, facts, body: isStored ? row.body : undefined });
  }

  #count(execution: Execution, account: string, { code }: Refusal): void {
    let summary = this.#summaries.get(account);
    if (!summary) {
      const counts: Record<string, number> = {};
      const write = () => {
        cancel();
        this.#summaries.delete(account);
        execution.runUncheckedStep((ctx) => ctx.log({ type: 'refusal.summary', facts: { counts } }));
      };
      const cancel = this.broker.clock.after(MINUTE_MS, write);
      summary = { counts, write };
      this.#summaries.set(account, summary);
    }
    summary.counts[code] = (summary.counts[code] ?? 0) + 1;
  }
}
