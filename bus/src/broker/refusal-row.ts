// The format of a refusal's log row. Its body is the message, then a line of JSON if `facts.has_values` is set.
import type { RefusalDetails } from '../protocol/errors.ts';
import { REASONS } from '../protocol/reasons.ts';

const MAX_MESSAGE_LENGTH = 1000;
const MAX_VALUE_LENGTH = 255;
const MAX_VALUE_ITEMS = 10;

function selectValues(details: RefusalDetails, column: 'facts' | 'body'): Record<string, unknown> {
  const columns = Object.entries(details.reason ? REASONS[details.reason].values : {});
  return Object.fromEntries(columns.filter(([, each]) => each === column).map(([name]) => [name, details[name]]));
}

/** @param redact removes secrets from the message and from each string among the values */
export function encodeRefusalRow(message: string, details: RefusalDetails, redact: (text: string) => string) {
  const bodyValues = selectValues(details, 'body');
  const hasValues = Object.keys(bodyValues).length > 0;
  const json = JSON.stringify(bodyValues, (_, value) => {
    if (typeof value === 'string') return redact(value).slice(0, MAX_VALUE_LENGTH);
    return Array.isArray(value) ? value.slice(0, MAX_VALUE_ITEMS) : value;
  });
  const text = redact(message).slice(0, MAX_MESSAGE_LENGTH);
  return {
    facts: { reason: details.reason, ...selectValues(details, 'facts'), has_values: hasValues || undefined },
    body: hasValues ? `${text}\n${json}` : text,
  };
}

/** Splits the body of a row that has `facts.has_values` into its message, as `text`, and its values. */
export function decodeRefusalBody(body: string): { text: string } {
  const index = body.lastIndexOf('\n');
  try {
    return { ...JSON.parse(body.slice(index + 1)), text: body.slice(0, index) };
  } catch {
    // The secret filter can replace part of the JSON.
    return { text: body };
  }
}
