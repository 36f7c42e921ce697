import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { Refusal } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits/core.ts';

/** Node does not run with a lower limit than this, so below it the limit need not be read. */
const MIN_DESCRIPTOR_LIMIT = 128;

let descriptorLimit: number | undefined;

/** Reads `ulimit -n`. Node exposes it only in its diagnostic report, which is slow, so the result is cached. */
function getDescriptorLimit(): number {
  if (descriptorLimit === undefined) {
    // Otherwise the report looks up the name of every TCP peer.
    Object.assign(process.report, { excludeNetwork: true });
    const { userLimits } = process.report.getReport() as { userLimits: { open_files: { soft: number | 'unlimited' } } };
    descriptorLimit = Number(userLimits.open_files.soft) || Number.POSITIVE_INFINITY;
  }
  return descriptorLimit;
}

/** The kernel hands out the lowest free descriptor, so every lower one is in use. */
function getLowestFreeDescriptor(): number {
  try {
    const descriptor = openSync(devNull, 'r');
    closeSync(descriptor);
    return descriptor;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

/** Returns a refusal if only the descriptors that are reserved for the human and the store may still be free. */
export function findDescriptorShortage(): Refusal | undefined {
  const required = getLowestFreeDescriptor() + LIMITS.reservedDescriptors;
  if (required < MIN_DESCRIPTOR_LIMIT || required < getDescriptorLimit()) return undefined;
  const limit = getDescriptorLimit();
  const next = 'Close connections or revoke handles, or have the human restart the daemon with a higher `ulimit -n`.';
  const message = `The daemon is near its limit of ${limit} file descriptors. ${next}`;
  return new Refusal('quota-exceeded', message, { reason: 'descriptor-limit', limit });
}
