import { createConnection } from 'node:net';
import { decodeFrame, encodeFrame, encodeValue, FrameReader } from '../../src/protocol/frame.ts';
import { LIMITS } from '../../src/protocol/limits/core.ts';

/** Builds a frame with as many copies of one request as fit in `LIMITS.frame`. */
function buildFullFrame(call, args) {
  const request = encodeValue([1, call, args]);
  return encodeFrame(Array(Math.floor(LIMITS.frame / request.length)).fill(request));
}

/** Load patterns of a misbehaving agent. `bytes` is written repeatedly on each of `connections`. */
export const FLOODS = {
  'floods with reads': { bytes: buildFullFrame('session.describe', {}) },
  'floods with mail': { bytes: buildFullFrame('message.send', { to: 'human', text: 'x'.repeat(200) }) },
  'floods with waits': { bytes: buildFullFrame('inbox.read', { wait: 50 }) },
  'sends only refused calls': { bytes: buildFullFrame('team.halt', {}) },
  'calls what does not exist': { bytes: buildFullFrame('x'.repeat(200), {}) },
  'never reads its replies': { bytes: buildFullFrame('trail.read', {}), ignoresReplies: true },
  'sends what is large once decoded': { bytes: buildFullFrame('inbox.read', { x: Array(LIMITS.frame - 64).fill({}) }) },
  'writes one byte at a time': {
    bytes: buildFullFrame('message.send', { to: 'human', text: 'x'.repeat(60_000) }),
    chunkSize: 1,
  },
  'keeps connecting': { bytes: Buffer.from('not a frame'), connections: 2 * LIMITS.connections },
};

/** Floods the socket at `path` until `stop` is called, reconnecting whenever the daemon closes a connection. */
export function startFlood(
  path,
  { bytes, ignoresReplies = false, chunkSize = bytes.length, connections = LIMITS.connections - 1 },
) {
  const sockets = new Set();
  const counts = { written: 0, replies: 0, refusals: 0 };
  let isStopped = false;

  function openConnection() {
    if (isStopped) return;
    const socket = createConnection(path);
    sockets.add(socket);
    let offset = 0;
    const writeChunk = (error) => {
      if (error || !socket.writable) return;
      counts.written += chunkSize;
      socket.write(bytes.subarray(offset, offset + chunkSize), (failure) => setImmediate(writeChunk, failure));
      offset = (offset + chunkSize) % bytes.length;
    };
    const frames = new FrameReader(Number.POSITIVE_INFINITY);
    const countReplies = (chunk) => {
      frames.push(chunk);
      for (let payload = frames.next(); payload; payload = frames.next()) {
        for (const [, error] of decodeFrame(payload)) counts[error ? 'refusals' : 'replies']++;
      }
    };
    if (ignoresReplies) socket.pause();
    else socket.on('data', countReplies);
    socket.on('connect', writeChunk).on('error', () => {});
    socket.on('close', () => sockets.delete(socket) && setImmediate(openConnection));
  }

  for (let i = 0; i < connections; i++) openConnection();
  return {
    counts,
    stop() {
      isStopped = true;
      for (const socket of sockets) socket.destroy();
    },
  };
}
