export {
  deleteThread,
  ensureAgent,
  getThreadsTopic,
  isAgent,
  listAgentAddresses,
  listThreads,
  requireRole,
} from './addresses.ts';
export { createTurnCursors, mailFeature, runBeforeMessageHooks } from './calls.ts';
export {
  ADDRESSED,
  advanceInboxCursors,
  countInbox,
  deliverInParts,
  deliverMessage,
  getInboxCursors,
  getInboxTopics,
  type Message,
  type MessageClass,
  type OutgoingMessage,
  readInbox,
  sendSystemMessage,
} from './inbox.ts';
export { checkRecipient, isMailRestricted, mayWriteTo } from './send-right.ts';
export { findLogRow, followStream, getTaskStream, maySee, resumeFollowing, unfollowStream } from './streams.ts';
