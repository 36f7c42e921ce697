import { HashChain } from '../../src/store/hash-chain.ts';
import { openDatabase } from '../../src/store/open.ts';

const BATCH_SIZE = 10_000;
const HOUR_MS = 3600_000;

/** Appends `rows` messages among `addresses` to the log of a stopped daemon, dated `at` and marked as read. */
export function fillLog(path, { team, rows, addresses = ['human'], at = Date.now() - HOUR_MS }) {
  const db = openDatabase(path);
  db.exec('PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000');
  const chain = new HashChain(db);
  const qualifiedAddresses = addresses.map((address) => `${team}/${address}`);
  const lastSeqByStream = new Map();
  const appendBatch = db.transaction((startIndex) => {
    for (let i = startIndex; i < Math.min(rows, startIndex + BATCH_SIZE); i++) {
      const [actor, stream] = [
        qualifiedAddresses[(i + 1) % qualifiedAddresses.length],
        qualifiedAddresses[i % qualifiedAddresses.length],
      ];
      const facts = `{"to":"${addresses[i % qualifiedAddresses.length]}","class":"INFO"}`;
      const mail = { type: 'message', stream, audience: ` ${stream} `, facts, body: `Old mail, number ${i}.` };
      lastSeqByStream.set(
        stream,
        chain.append({ at, team, actor, kind: 'agent', ref: null, meter: actor.split(':')[0], ...mail }),
      );
    }
    chain.seal();
  });
  for (let startIndex = 0; startIndex < rows; startIndex += BATCH_SIZE) appendBatch(startIndex);
  db.transaction(() => {
    const markAsRead = db.prepare('INSERT OR REPLACE INTO inboxes (who, acked, given) VALUES (?, ?, ?)');
    for (const [address, seq] of lastSeqByStream) markAsRead.run(address, seq, seq);
    db.prepare('UPDATE stored_up_to SET seq = ?').run(chain.head.seq);
  })();
  db.close();
}
