import { defineFeature } from '../../broker/feature.ts';
import { expireCodes } from './codes.ts';
import { confirmRoomCall, listUnconfirmedSeats } from './confirmation.ts';
import { applyRooms } from './declared.ts';
import { inviteMemberCall, revokeCodesCall } from './invitations.ts';
import { joinDecision, joinRoomCall, previewSeatCall, setRoomConsentCall } from './joining.ts';
import {
  closeRoomCall,
  leaveRoomCall,
  listRoomsCall,
  openRoomCall,
  removeMemberCall,
  showRoomCall,
} from './lifecycle.ts';
import { readRoomCall, sendRoomMessageCall } from './messages.ts';
import { proposalDecision, proposeSurfaceItemCall } from './proposals.ts';
import { answerQuestionCall, askRoomCall, getRoomQuestionsCall } from './questions.ts';
import { actionRequestDecision, requestActionCall, respondToActionCall } from './requests.ts';
import * as surface from './surface.ts';
import * as votes from './votes.ts';

export const roomsFeature = defineFeature({
  calls: [
    openRoomCall,
    listRoomsCall,
    showRoomCall,
    inviteMemberCall,
    revokeCodesCall,
    previewSeatCall,
    joinRoomCall,
    setRoomConsentCall,
    sendRoomMessageCall,
    readRoomCall,
    leaveRoomCall,
    removeMemberCall,
    closeRoomCall,
    confirmRoomCall,
    askRoomCall,
    answerQuestionCall,
    getRoomQuestionsCall,
    surface.readSurfaceCall,
    surface.getSurfaceHistoryCall,
    surface.writeSurfaceCall,
    surface.removeSurfaceCall,
    proposeSurfaceItemCall,
    requestActionCall,
    respondToActionCall,
    votes.openVoteCall,
    votes.castVoteCall,
  ],
  decisions: [joinDecision, actionRequestDecision, proposalDecision, votes.voteDecision],
  apply: applyRooms,
  runInBackground: expireCodes,
  *getStatus(ctx) {
    const unconfirmed = ctx.caller.kind === 'human' ? listUnconfirmedSeats(ctx) : [];
    return unconfirmed.length > 0 ? { unconfirmed_seats: unconfirmed } : {};
  },
});

export { requireVisibleRoom } from './access.ts';
export { findUsableCode, hashJoinCode } from './codes.ts';
export { listRemovedGuests } from './guests.ts';
export { describeInviteAuthority } from './joining.ts';
export type { ActionRequest } from './requests.ts';
export { getRoomById, type Room } from './room.ts';
