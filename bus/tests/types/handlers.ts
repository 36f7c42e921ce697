// Only compiled, by handler-types.test.ts. Each marked line must be a type error.
import { noArgs } from '../../src/broker/args.ts';
import { defineCall } from '../../src/broker/call.ts';
import { type HostResource, runEffect } from '../../src/broker/effects.ts';
import type { Run } from '../../src/ports/launcher.ts';

const declaration = { name: 'example', handles: ['human'], description: '', args: noArgs } as const;
declare const harness: HostResource<Run>;

defineCall({
  ...declaration,
  *run(ctx) {
    // @ts-expect-error The adapters are reachable only inside an effect.
    ctx.broker.host;
    // @ts-expect-error An endpoint could start a request as any handle.
    ctx.broker.createEndpoint;
    // @ts-expect-error The executor could start work that is never authorized.
    ctx.broker.executor;
    // @ts-expect-error Only the executor ends a step.
    ctx.store.commitStep;
    // @ts-expect-error A host resource is used only through an effect.
    harness.stop();
    yield* harness.use((process) => process.stop());
    return yield* runEffect(({ daemon }) => daemon.pid);
  },
});

defineCall({
  ...declaration,
  // @ts-expect-error An async handler would continue after `await` without being authorized again.
  async run() {},
});
