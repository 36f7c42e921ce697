export { shareFeature } from './calls.ts';
