// The runtime of the instrumented checks, loaded in the test process and in any daemon that it starts. It communicates
// with the runner through files, since a test's daemon does not inherit environment variables.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';

const DIRECTORY = '/the/copy';
/** The id of the disabled check. If null, each check records a hit when it denies something. */
let disabledId = JSON.parse(readFileSync(`${DIRECTORY}/removed`, 'utf8'));
const pendingIndirectIds = new Set();

// A daemon that a broken test leaves behind must not outlive the run.
setInterval(() => existsSync(DIRECTORY) || process.exit(1), 1000).unref();

export function disableCheck(id) {
  disabledId = id;
  writeFileSync(`${DIRECTORY}/removed`, JSON.stringify(id));
}

function recordHit(id) {
  if (disabledId === null) appendFileSync(`${DIRECTORY}/hits`, `${id}\n`);
}

function recordRefusal(id) {
  for (const hitId of [id, ...pendingIndirectIds]) recordHit(hitId);
  pendingIndirectIds.clear();
}

export function shouldThrow(id) {
  recordRefusal(id);
  return id !== disabledId;
}

export function runCheck(id, run) {
  try {
    return id === disabledId ? undefined : run();
  } catch (error) {
    recordRefusal(id);
    throw error;
  }
}

export function overridePredicate(id, result) {
  if (!result) recordHit(id);
  return id === disabledId || result;
}

/** Wraps a check that throws nothing itself. It counts as hit if another check refuses in the same tick. */
export function runIndirectCheck(id, run, fallback) {
  if (id === disabledId) return fallback;
  if (pendingIndirectIds.size === 0) queueMicrotask(() => pendingIndirectIds.clear());
  pendingIndirectIds.add(id);
  return run();
}
