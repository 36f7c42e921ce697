import type { Endpoint, Session } from '../ports/listeners.ts';
import { createDaemonStoppingError, Refusal } from '../protocol/errors.ts';
import { encodeValue, type Request } from '../protocol/frame.ts';
import { LIMITS } from '../protocol/limits/core.ts';
import { getSocketDirectory } from '../protocol/socket-directory.ts';
import { getRoleName } from '../team/names.ts';
import type { Broker } from './broker.ts';
import type { Call } from './call.ts';
import type { Caller } from './context.ts';
import { Execution, type ExecutionResult, type Origin } from './execution.ts';
import { getQuotaAccount, type Handle, toCaller } from './handles.ts';

/** A handle as the listeners see it. */
export class HandleEndpoint implements Endpoint {
  readonly socketDirectory: string;
  readonly account: string;
  readonly maxFrame: number;
  readonly isPrivileged: boolean;
  readonly caller: Caller;
  /** Shared by all of the account's handles. */
  readonly usage: { waits: number };

  constructor(
    readonly broker: Broker,
    readonly handle: Handle,
  ) {
    this.caller = toCaller(handle);
    this.socketDirectory = getSocketDirectory(handle);
    this.account = getQuotaAccount(handle);
    this.isPrivileged = handle.kind === 'human' || handle.kind === 'control';
    this.maxFrame = this.isPrivileged ? LIMITS.humanFrame : LIMITS.frame;
    const usages = broker.getTeamLocal(handle.team, createUsageByAccount);
    this.usage = usages.get(this.account) ?? { waits: 0 };
    usages.set(this.account, this.usage);
  }

  connect(): Session {
    return new HandleSession(this);
  }
}

const createUsageByAccount = () => new Map<string, { waits: number }>();

/** Turns one connection's requests into tasks, and their ends into replies. */
class HandleSession implements Session {
  /** How to cut short each of its waits for news. */
  readonly #waits = new Set<() => void>();
  #hasEnded = false;
  #onClose: (() => void)[] | 'closed' = [];

  constructor(private readonly endpoint: HandleEndpoint) {}

  request(request: Request, reply: (encoded: Uint8Array) => void, isRetry = false): void {
    const [id, name, args] = request;
    const { broker, caller, handle } = this.endpoint;
    if (broker.executor.isStopping) {
      // The store may be closed already, so this refusal isn't logged.
      reply(encodeValue([id, createDaemonStoppingError().toJSON(), null]));
      return;
    }
    const work = broker.table.find(name);
    const origin: Origin = {
      caller,
      handle,
      deadlineMs: work?.deadlineMs ?? LIMITS.deadlineMs,
      registerWait: this.#registerWait,
      onDisconnect: this.#onDisconnect,
      onEnd: (end, execution) => {
        const mustRetry = work?.usesDiskReserve && !isRetry && !end.ok && this.#isDiskFailure(end.error);
        if (mustRetry) {
          broker.host.diskReserve.release();
          queueMicrotask(() => this.request(request, reply, true));
          return;
        }
        if (work?.usesDiskReserve && end.ok) broker.host.diskReserve.refill();
        this.#sendReply(id, end, execution, reply);
      },
    };
    new Execution(broker, origin, { name, operation: work, args }).start();
  }

  refuse(refusal: Refusal): void {
    const { broker, caller, handle } = this.endpoint;
    const unstarted = new Execution(
      broker,
      { caller, handle, onEnd() {} },
      { name: '', operation: undefined, args: {} },
    );
    this.#recordRefusal(unstarted, refusal);
  }

  end(): void {
    this.#hasEnded = true;
    for (const interruptWait of [...this.#waits]) interruptWait();
  }

  close(): void {
    const actions = this.#onClose;
    this.#onClose = 'closed';
    this.end();
    if (actions !== 'closed') for (const action of actions) action();
  }

  readonly #onDisconnect = (action: () => void): void => {
    if (this.#onClose === 'closed') queueMicrotask(action);
    else this.#onClose.push(action);
  };

  readonly #registerWait = (interruptWait: () => void): (() => void) => {
    const { usage, handle } = this.endpoint;
    if (usage.waits >= LIMITS.waits && handle.kind !== 'human') {
      throw new Refusal('quota-exceeded', `${LIMITS.waits} requests are waiting already. Let some finish first.`);
    }
    usage.waits++;
    this.#waits.add(interruptWait);
    if (this.#hasEnded) queueMicrotask(() => this.#waits.has(interruptWait) && interruptWait());
    return () => {
      if (this.#waits.delete(interruptWait)) usage.waits--;
    };
  };

  /** The store may still have space in its own files when an adapter can't create a directory. */
  #isDiskFailure({ code }: Refusal): boolean {
    const isHostFailure = code === 'internal' || code === 'unavailable';
    return code === 'store-failed' || (isHostFailure && this.endpoint.broker.host.diskReserve.isDiskFull());
  }

  #sendReply(id: number, end: ExecutionResult, execution: Execution, reply: (encoded: Uint8Array) => void): void {
    const { broker, handle } = this.endpoint;
    if (!end.ok) {
      const error = { ...end.error.toJSON(), message: broker.secrets.redact(end.error.message).slice(0, 4000) };
      this.#recordRefusal(execution, end.error, () => reply(encodeValue([id, broker.secrets.withhold(error), null])));
      return;
    }
    const { carriesSecrets, unfilteredFields } = execution.authorization.operation as Call;
    // The control socket's results name only teams and host paths.
    const isUnfiltered = carriesSecrets || handle.kind === 'control';
    const result = isUnfiltered ? end.value : broker.secrets.withholdExcept(end.value, unfilteredFields);
    const encoded = encodeValue([id, null, result ?? null]);
    if (encoded.length <= LIMITS.reply || (handle.kind !== 'launch' && handle.kind !== 'guest')) reply(encoded);
    else {
      const error = broker.toRefusal(
        new Error(`a reply of ${encoded.length} bytes was not paged`),
        execution.authorization.name,
      );
      this.#sendReply(id, { ok: false, error }, execution, reply);
    }
  }

  #recordRefusal(execution: Execution, refusal: Refusal, then?: () => void): void {
    const { broker, account } = this.endpoint;
    broker.refusals.record(execution, getRoleName(account), refusal, then);
  }
}
