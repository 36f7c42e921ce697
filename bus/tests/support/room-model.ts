/**
 * A reference model of one room, written from the manual and independent of the broker's code. Members are
 * `TEAM/ADDRESS`. Each action updates the model and returns undefined, or returns the error code expected from the
 * broker.
 */
export class RoomModel {
  minutes = 0;
  seats = new Map();
  /** The number of texts that each former member can still read. */
  readsUpTo = new Map();
  texts = [];
  codes = [];
  tokens = [];
  decisions = [];

  constructor(roles, creator, role) {
    this.roles = roles;
    this.creator = creator;
    this.seats.set(creator, { role, accepts: false });
  }

  canSeeRoom(address) {
    return getTeamName(address) === getTeamName(this.creator) || this.seats.has(address) || this.readsUpTo.has(address);
  }

  findRefusal(address, verb) {
    if (!this.seats.has(address)) return this.canSeeRoom(address) ? 'not-permitted' : 'not-found';
    return verb && !this.roles[this.seats.get(address).role].can.includes(verb) ? 'verb-required' : undefined;
  }

  isLive(code) {
    return !code.isRevoked && code.uses > 0 && this.minutes - code.minted < 15;
  }

  isCodeValidFor(code, address) {
    return this.isLive(code) && !code.barred.has(getModelRole(address));
  }

  send(address, text) {
    const refusal = this.findRefusal(address, 'send');
    if (refusal) return refusal;
    this.texts.push(text);
  }

  mint(address, role, uses = Number.POSITIVE_INFINITY) {
    const liveCode = this.codes.find((code) => code.role === role && this.isLive(code));
    const refusal = this.findRefusal(address, 'invite') ?? (liveCode && this.findRefusal(address, 'revoke'));
    if (refusal) return refusal;
    if (liveCode) liveCode.isRevoked = true;
    this.codes.push({ role, uses, minted: this.minutes, barred: new Set() });
  }

  revoke(address, role) {
    if (this.findRefusal(address, 'revoke')) return this.findRefusal(address, 'revoke');
    for (const code of this.codes) if (!role || code.role === role) code.isRevoked = true;
  }

  preview(address, code) {
    if (!this.isCodeValidFor(code, address)) return 'code-invalid';
    this.tokens.push({ address, code });
  }

  join(address, token, accepts) {
    if (token.address !== address || token.isUsed || !this.isCodeValidFor(token.code, address)) return 'code-invalid';
    if (this.seats.has(address)) return 'conflict';
    token.isUsed = true;
    if (getTeamName(address) === getTeamName(this.creator)) this.#addMember(address, token.code, accepts);
    else this.decisions.push({ kind: 'join', state: 'pending', from: address, to: address, code: token.code, accepts });
  }

  #addMember(address, code, accepts) {
    code.uses--;
    this.seats.set(address, { role: code.role, accepts });
    this.readsUpTo.delete(address);
  }

  leave(address) {
    if (this.readsUpTo.has(address)) return undefined;
    if (this.findRefusal(address)) return this.findRefusal(address);
    this.seats.delete(address);
    this.readsUpTo.set(address, this.texts.length);
    for (const decision of this.decisions.filter(({ state }) => state === 'pending')) {
      if (decision.kind !== 'vote' && [decision.from, decision.to].includes(address)) decision.state = 'withdrawn';
      if (decision.kind !== 'vote' || this.#listVoters().has(getModelRole(address))) continue;
      decision.waiting.delete(getModelRole(address));
      this.#tallyVote(decision);
    }
  }

  remove(address, member) {
    if (address !== this.creator) return this.canSeeRoom(address) ? 'creator-required' : 'not-found';
    if (this.findRefusal(address)) return this.findRefusal(address);
    if (!this.seats.has(member)) return 'not-found';
    if (member === address) return 'invalid-request';
    for (const code of this.codes) code.barred.add(getModelRole(member));
    return this.leave(member);
  }

  consent(address, accepts) {
    if (this.findRefusal(address)) return this.findRefusal(address);
    this.seats.get(address).accepts = accepts;
  }

  request(address, to, text) {
    if (this.findRefusal(address, 'request_actions')) return this.findRefusal(address, 'request_actions');
    if (!this.seats.has(to)) return 'not-found';
    if (to === address) return 'invalid-request';
    if (!this.seats.get(to).accepts) return 'consent-required';
    this.decisions.push({ kind: 'request', state: 'pending', from: address, to, text });
  }

  /** Resolves a request or a join, as the human of the agent that it concerns. */
  decide(decision, choice) {
    const { kind, to, code } = decision;
    if (decision.state !== 'pending') return 'stale';
    if (choice === 'approve' && kind === 'request') {
      if (!this.seats.get(to).accepts) return 'consent-required';
      this.texts.push(decision.text);
    } else if (choice === 'approve') {
      if (!this.isCodeValidFor(code, to)) return 'code-invalid';
      if (this.seats.has(to)) return 'conflict';
      this.#addMember(to, code, decision.accepts);
    }
    decision.state = choice === 'approve' ? 'approved' : 'rejected';
  }

  #listVoters() {
    return new Set([...this.seats.keys()].filter((address) => !this.findRefusal(address, 'vote')).map(getModelRole));
  }

  openVote(address, rule, question) {
    if (this.findRefusal(address, 'vote')) return this.findRefusal(address, 'vote');
    const waiting = this.#listVoters();
    const vote = { kind: 'vote', state: 'pending', from: address, rule, waiting, size: waiting.size };
    this.decisions.push({ ...vote, cast: new Set(), approvals: 0 });
    this.texts.push(question);
  }

  cast(address, vote, choice) {
    if (this.findRefusal(address, 'vote')) return this.findRefusal(address, 'vote');
    if (vote.state !== 'pending') return 'stale';
    if (!vote.waiting.delete(getModelRole(address)))
      return vote.cast.has(getModelRole(address)) ? 'conflict' : 'not-permitted';
    vote.cast.add(getModelRole(address));
    if (choice === 'approve') vote.approvals++;
    this.#tallyVote(vote);
  }

  #tallyVote(vote) {
    const { rule, size, approvals, waiting } = vote;
    const isPassing = (n) => ({ majority: n * 2 > size, 'two-thirds': n * 3 >= size * 2, unanimous: n === size })[rule];
    if (isPassing(approvals)) vote.state = 'approved';
    else if (!isPassing(approvals + waiting.size)) vote.state = 'rejected';
  }
}

export const getTeamName = (address) => address.split('/')[0];
const getModelRole = (address) => address.split(':')[0];
