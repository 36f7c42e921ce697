import { stringify } from 'yaml';

/** Formats `value` as single-line flow YAML, quoted where necessary. */
export const formatInlineYaml = (value: unknown) =>
  stringify(value, { collectionStyle: 'flow', flowCollectionPadding: false, lineWidth: 0, blockQuote: false }).trim();
