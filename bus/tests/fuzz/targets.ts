// Each parser, with how to make an input for it and what must hold. `count` is its inputs in the long form.
import 'msgpackr';
import assert from 'node:assert/strict';
import { DRIVERS } from '#harness/drivers/all.ts';
import { parseJson } from '#harness/drivers/driver.ts';
import { findPolicyViolation } from '#harness/relay/policy.ts';
import { TokenCounter } from '#harness/relay/tokens.ts';
import { splitLines } from '#harness/sandbox/streams.ts';
import { findLeadingNumber, getReadingOrderKey } from '#library/vault/mapping/reading-order.ts';
import { readNote } from '#library/vault/notes/note.ts';
import { parseRequirements } from '../../src/features/repos/requirement-ids.ts';
import { hashJoinCode } from '../../src/features/rooms/codes.ts';
import { Refusal } from '../../src/protocol/errors.ts';
import { decodeRequests, FrameReader } from '../../src/protocol/frame.ts';
import { LIMITS } from '../../src/protocol/limits/core.ts';
import { canonicalizeHost, hostList } from '../../src/team/hosts.ts';
import { parseTeam } from '../../src/team/team.ts';
import { mutateBytes, mutateValue, splitIntoChunks } from './inputs.ts';
import * as samples from './samples.ts';

const createMutator = (from, words) => (random) => mutateBytes(random, from, words);
const createJsonMutator = (values) => (random) => {
  const json = JSON.stringify(mutateValue(random, random.pick(values)));
  return random.below(4) ? Buffer.from(json) : mutateBytes(random, [json]);
};

/** The refusal, if it is the one that `read` may give. Any other error is a crash. */
function catchRefusal(code, read) {
  try {
    read();
  } catch (error) {
    if (error instanceof Refusal && error.code === code) return error;
    throw error;
  }
}

function assertPlain(value, depth) {
  if (value === null || ['boolean', 'number', 'string'].includes(typeof value)) return;
  assert.ok(depth <= LIMITS.depth && [Array.prototype, Object.prototype].includes(Object.getPrototypeOf(value)));
  for (const item of Object.values(value)) assertPlain(item, depth + 1);
}

function readFrames(chunks) {
  const reader = new FrameReader(LIMITS.frame);
  const requests = [];
  const refusal = catchRefusal('invalid-frame', () => {
    for (const chunk of chunks) {
      reader.push(chunk);
      for (let payload = reader.next(); payload; payload = reader.next()) requests.push(...decodeRequests(payload));
    }
  });
  for (const [, , args] of requests) if (!(args instanceof Refusal)) assertPlain(args, 2);
  return [requests.map(([id, name]) => `${id} ${name}`).join(), refusal?.message];
}

async function checkNote(bytes) {
  const { text, facts } = await readNote(bytes);
  assert.match(text, /^(?:[^\r]*\n)?$/);
  assert.ok(facts.links.length <= 3 * text.length && !facts.title?.includes('\n'));
  return facts.links !== '' || facts.names !== '';
}

const CODE = 'USH-7F3K-92QD-M4XA-REVIEWER';
const getCodeCharacters = (code) => code.toUpperCase().replace(/[\s-]/g, '').replace(/^USH/, '');

/** `check` says whether the input was accepted, which shows that the inputs get past the parser's first step. */
export const TARGETS = {
  frames: {
    count: 300_000,
    make(random) {
      const payload = mutateBytes(random, samples.REQUESTS, samples.TYPE_BYTES);
      const header = Buffer.alloc(4);
      header.writeUInt32BE(payload.length);
      const whole = Buffer.concat([header, payload]);
      return random.below(8) ? whole : mutateBytes(random, [Buffer.concat([whole, whole])]);
    },
    check(bytes, random) {
      const seen = readFrames([bytes]);
      assert.deepEqual(readFrames(splitIntoChunks(random, bytes)), seen);
      return seen[0] !== '';
    },
  },
  'the team file': {
    count: 20_000,
    make: (random) =>
      (random.below(2) ? createMutator(samples.TEAM_FILES, samples.YAML_WORDS) : createJsonMutator([samples.TEAM]))(
        random,
      ),
    check(bytes) {
      const refusal = catchRefusal('invalid-request', () =>
        parseTeam(`${bytes}`, { file: '/t/usher.yaml', home: '/h', login: 'ada' }),
      );
      if (refusal) assert.match(refusal.message, /^\/t\/usher\.yaml/);
      return !refusal;
    },
  },
  'front matter': { count: 100_000, make: createMutator(samples.FRONT_MATTER, samples.YAML_WORDS), check: checkNote },
  links: { count: 150_000, make: createMutator(samples.LINKS, samples.MARKDOWN_WORDS), check: checkNote },
  'chapter names': {
    count: 50_000,
    make: createMutator(samples.CHAPTERS),
    check(bytes) {
      const name = `${bytes}`.slice(0, 1024);
      assert.doesNotMatch(getReadingOrderKey(name).replace(/nan/g, ''), /NaN/);
      assert.match(findLeadingNumber(name) ?? '0', /^\d+(\.\d+)*$/);
      return findLeadingNumber(name) !== undefined;
    },
  },
  requirements: {
    count: 50_000,
    make: createMutator(samples.REQUIREMENTS, samples.MARKDOWN_WORDS),
    check(bytes) {
      const ids = parseRequirements(`${bytes}`).map(({ id }) => id);
      assert.equal(new Set(ids).size, ids.length);
      return ids.length > 0;
    },
  },
  'join codes': {
    count: 100_000,
    make: createMutator([CODE, CODE.toLowerCase()], ['-', ' ', 'USH', 'HOST']),
    check(bytes) {
      const opens = hashJoinCode(`${bytes}`) === hashJoinCode(CODE);
      if (opens) assert.equal(getCodeCharacters(`${bytes}`), getCodeCharacters(CODE));
      return opens;
    },
  },
  hosts: {
    count: 50_000,
    make: createMutator(
      ['example.com', '*.example.org:8443', '[2001:db8::1]:443', 'Bücher.example.'],
      ['.', '*', '@', '/', '。', '0x'],
    ),
    check(bytes) {
      const host = canonicalizeHost(`${bytes}`);
      if (host) assert.match(host, /^[a-z\d_.:[\]-]+$/);
      return hostList.safeParse([`${bytes}`]).success;
    },
  },
  'harness output': {
    count: 150_000,
    make: (random) =>
      Buffer.concat([1, 2, 3].flatMap(() => [createJsonMutator(samples.HARNESS_LINES)(random), Buffer.from('\n')])),
    check(bytes, random) {
      const events = [];
      const wire = { send() {}, report: (event) => events.push(event) };
      const conversation = random
        .pick(Object.values(DRIVERS))
        .createSession(wire, { settings: {} }, { workspace: '/w' });
      const receive = (line) => parseJson(line) && conversation.receive(parseJson(line));
      const push = splitLines(bytes.length, receive, () => assert.fail('a line was too long'));
      // A run ends, and says why, if a line nests too deeply to be written out again.
      try {
        for (const chunk of splitIntoChunks(random, bytes)) push(chunk);
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
      }
      for (const field of events.flatMap(Object.values))
        assert.ok(/^(string|boolean|undefined)$/.test(typeof field) || Number.isSafeInteger(field));
      return events.length > 0;
    },
  },
  'model traffic': {
    count: 50_000,
    make: createJsonMutator(samples.MODEL_BODIES),
    check(bytes, random) {
      const body = parseJson(`${bytes}`);
      if (body) findPolicyViolation(body, { hasProviderSearch: false, models: [] });
      const reports = [];
      const isStream = random.below(2) === 0;
      const counter = new TokenCounter(isStream, `${bytes}`, (tokens) => reports.push(tokens));
      for (const chunk of splitIntoChunks(random, isStream ? Buffer.from(`data: ${bytes}\n\n`) : bytes))
        counter.push(chunk);
      counter.finish('closed');
      assert.ok(reports.length === 1 && Object.values(reports[0]).every((count) => count >= 0));
      return body !== undefined;
    },
  },
};
