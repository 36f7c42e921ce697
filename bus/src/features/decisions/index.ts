export { raiseCall, requestCallApproval } from './approved-call.ts';
export { checkPending, decisionsFeature, requireDecision } from './calls.ts';
export {
  addDecider,
  type DecisionRow,
  findDecision,
  getDecisionsTopic,
  getFirstLine,
  raiseDecision,
  settleDecision,
  toDecision,
} from './decision-record.ts';
export { notifyFeature } from './notify.ts';
