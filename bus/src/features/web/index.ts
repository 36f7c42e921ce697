import { defineFeature } from '../../broker/feature.ts';
import { fetchWebCall } from './fetch.ts';
import { loadSearchKey, searchWebCall } from './search.ts';

export const webFeature = defineFeature({
  calls: [searchWebCall, fetchWebCall],
  *prepare(ctx, { search: service }, env) {
    try {
      if (service) yield* loadSearchKey(ctx, service, env);
    } catch (error) {
      // A missing key fails `usher up`. A team that is restored after a daemon restart continues without search.
      if (ctx.handle) throw error;
    }
  },
});
