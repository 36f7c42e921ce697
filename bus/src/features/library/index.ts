export { libraryFeature } from './calls.ts';
