import { defineFeature } from '../../broker/feature.ts';
import { listWorkspacesCall, pruneWorkspaceCall } from './prune.ts';
import { compactStoreCall, pruneLogCall } from './prune-log.ts';
import { endUnfinished } from './restored.ts';

export const maintenanceFeature = defineFeature({
  calls: [listWorkspacesCall, pruneWorkspaceCall, pruneLogCall, compactStoreCall],
  apply: endUnfinished,
});
