// The demo loads this check without the rest of `doctor`.
export { checkSandbox } from './sandbox.ts';
