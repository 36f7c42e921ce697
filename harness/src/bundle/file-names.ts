export const PROMPT_FILE = 'prompt.md';
