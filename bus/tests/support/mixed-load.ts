import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { hashJoinCode } from '../../src/features/rooms/codes.ts';
import { connect } from '../../src/protocol/client.ts';
import { resolveDecision, seatMember } from './rooms.ts';

const UNTHROTTLED_ROLE_KEYS = 'sandbox: none, sends_per_minute: 100000000';
export const LOAD_ROLES = `
  writer: {can: [send, read_team, rooms, create_tasks], ${UNTHROTTLED_ROLE_KEYS}}
  reader: {can: [send, read_team, rooms], ${UNTHROTTLED_ROLE_KEYS}}
  asker: {can: [read_team], ask: {send: human}, ${UNTHROTTLED_ROLE_KEYS}}`;

/**
 * A concurrent workload of many kinds of write. It records every acknowledgement, to verify the store after a restart.
 */
export class MixedLoad {
  /** The number of acknowledged calls of each worker. */
  counts = {};
  #textCount = 0;
  /** The texts acknowledged since the last audit, each with its `seq` if the reply had one. */
  #written = new Map();
  #handles = new Map();
  #codes = [];
  #approved = [];
  #pendingKeyedText;
  /** Every text found in the log so far, and the `seq` of the last audited row. */
  #storedTexts = new Set();
  #lastAuditedSeq = 0;
  /** The highest `seq` assigned by earlier daemons, and by any daemon. */
  #maxSeqBeforeRestart = 0;
  #maxSeq = 0;
  #inbox = { acked: 0, next: undefined };
  #rev = 0;

  async setUp(team) {
    const [writer, reader, asker] = await Promise.all(['writer', 'reader', 'asker'].map(team.agent));
    const roles = { host: { can: ['send', 'write_surface', 'invite', 'revoke'], invites: 'any' }, peer: { can: [] } };
    const manifest = { name: 'load', roles, creator_role: 'host', sends_per_minute: 100_000_000 };
    this.room = (await team.human.call('room.open', manifest)).room;
    await seatMember(team.human, this.room, writer, 'host');
    await team.human.call('room.revoke', { room: this.room });
    this.sockets = { human: team.socket, writer: writer.socket, reader: reader.socket, asker: asker.socket };
    return this;
  }

  async connect() {
    for (const [name, socket] of Object.entries(this.sockets)) this[name] = await connect(socket);
  }

  /** Runs every worker until the daemon disconnects. `begun` settles once each worker's first call has settled. */
  start() {
    const { writer, room } = this;
    const sendMail = () => this.#writeText((text) => writer.call('message.send', { to: 'reader', text }));
    const workers = [
      ...Array(4).fill(['mail', sendMail]),
      ['keyed mail', () => this.#sendKeyed()],
      ['room', () => this.#writeText((text) => writer.call('room.send', { room, text }))],
      ['task', () => this.#writeText((title) => writer.call('task.create', { title }))],
      ['surface', () => this.#reviseSurface()],
      ['inbox', () => this.#readInbox()],
      ['handle', () => this.#mintAndRevoke()],
      ['code', () => this.#inviteAndRevoke()],
      ['approval', () => this.#askAndApprove()],
    ];
    const firstCalls = workers.map(([, step]) => step());
    const workerLoops = workers.map(async ([name, step], i) => {
      try {
        await firstCalls[i];
        while (true) {
          this.counts[name] = (this.counts[name] ?? 0) + 1;
          await step();
        }
      } catch (error) {
        if (error.name !== 'Disconnected') throw error;
      }
    });
    const ended = Promise.all(workerLoops);
    ended.catch(() => {});
    return { begun: Promise.allSettled(firstCalls), ended };
  }

  /** Verifies the store of a restarted daemon against everything that the previous daemon acknowledged. */
  async audit(db) {
    const jobCountQuery = db.prepare('SELECT count(*) FROM jobs').pluck();
    for (let attempt = 1; jobCountQuery.get() > 0; attempt++) {
      assert.ok(attempt < 20_000, `a job is still unfinished after ${attempt} polls`);
      await this.human.call('team.status');
    }
    this.#maxSeqBeforeRestart = this.#maxSeq;
    if (this.#pendingKeyedText) await this.#sendKeyed(true);

    const seqs = new Map();
    for (const { seq, body } of db.prepare('SELECT seq, body FROM log WHERE seq > ?').iterate(this.#lastAuditedSeq)) {
      this.#lastAuditedSeq = seq;
      const text = /^text \d+/.exec(body)?.[0];
      if (!text) continue;
      assert.ok(!this.#storedTexts.has(text), `"${text}" was stored twice`);
      this.#storedTexts.add(text);
      seqs.set(text, seq);
    }
    for (const text of this.#approved.splice(0)) assert.ok(seqs.has(text), `the approved "${text}" was not sent`);
    for (const [text, seq] of this.#written) {
      assert.ok(this.#storedTexts.has(text), `"${text}" was lost`);
      if (seq) assert.equal(db.prepare('SELECT body FROM log WHERE seq = ?').pluck().get(seq), text);
    }
    this.#written.clear();
    await this.#auditAuthority(db);

    const [{ rev } = { rev: 0 }] = (await this.writer.call('surface.read', { room: this.room })).items;
    assert.ok(rev === this.#rev || rev === this.#rev + 1, `revision ${this.#rev} became ${rev}`);
    this.#rev = rev;
    const [first] = (await this.reader.call('inbox.read', { peek: true })).messages;
    assert.ok(!first || first.seq > this.#inbox.acked, 'mail that was marked as read was delivered again');
  }

  /** Verifies that the log still has every text that an earlier audit found. */
  auditTextCount(db) {
    assert.equal(db.prepare(`SELECT count(*) FROM log WHERE body LIKE 'text %'`).pluck().get(), this.#storedTexts.size);
  }

  async #auditAuthority(db) {
    const live = new Set((await this.human.call('handle.list')).handles.map(({ id }) => id));
    for (const [id, { socket, state }] of this.#handles) {
      if (state !== 'in doubt') assert.equal(live.has(id), state === 'live', `the handle ${id} was ${state}`);
      if (live.has(id)) await this.human.call('handle.revoke', { id });
      else await assert.rejects(connect(socket), `the revoked handle ${id} accepts connections`);
      assert.ok(!existsSync(socket), `the socket of the revoked handle ${id} is still there`);
    }
    this.#handles.clear();
    const stored = db.prepare('SELECT digest FROM room_codes').pluck().all();
    for (const code of this.#codes.splice(0))
      assert.ok(!stored.includes(hashJoinCode(code)), 'a revoked code is still stored');
    const pending = db.prepare(`SELECT id FROM decisions WHERE state = 'pending'`).pluck().all();
    for (const id of pending) await resolveDecision(this.human, id, 'reject');
  }

  #createText() {
    return `text ${++this.#textCount}`;
  }

  async #writeText(send, text = this.#createText(), allowsEarlierSeq = false) {
    const { seq } = await send(text);
    this.#written.set(text, seq);
    if (!seq) return;
    assert.ok(
      allowsEarlierSeq || seq > this.#maxSeqBeforeRestart,
      `the seq ${seq} was already assigned by an earlier daemon`,
    );
    this.#maxSeq = Math.max(this.#maxSeq, seq);
  }

  /** Retries an interrupted send after the restart, with the same idempotency key. */
  async #sendKeyed(isRetry = false) {
    this.#pendingKeyedText ??= this.#createText();
    const send = (text) => this.writer.call('message.send', { to: 'reader', text, key: text });
    await this.#writeText(send, this.#pendingKeyedText, isRetry);
    this.#pendingKeyedText = undefined;
  }

  async #reviseSurface() {
    const args = { room: this.room, key: 'plan', text: 'revised', base: this.#rev || undefined };
    this.#rev = (await this.writer.call('surface.write', args)).rev;
  }

  /** A delivered message counts as acknowledged, and the reader's cursor must stay valid across a restart. */
  async #readInbox() {
    const after = this.#inbox.next;
    const { messages, next } = await this.reader.call('inbox.read', { after, wait: 1 });
    this.#inbox = { acked: after ?? 0, next };
    for (const { seq, text } of messages) this.#written.set(text, seq);
    this.#maxSeq = Math.max(this.#maxSeq, next);
  }

  async #mintAndRevoke() {
    const { id, socket } = await this.human.call('handle.new', { kind: 'reader' });
    const handle = { socket, state: 'live' };
    this.#handles.set(id, handle);
    await this.human.call('session.describe');
    handle.state = 'in doubt';
    await this.human.call('handle.revoke', { id });
    handle.state = 'revoked';
  }

  async #inviteAndRevoke() {
    const { code } = await this.human.call('room.invite', { room: this.room, role: 'peer' });
    await this.human.call('room.revoke', { room: this.room });
    this.#codes.push(code);
  }

  async #askAndApprove() {
    const text = this.#createText();
    await resolveDecision(this.human, (await this.asker.call('message.send', { to: 'human', text })).decision);
    this.#approved.push(text);
  }
}
