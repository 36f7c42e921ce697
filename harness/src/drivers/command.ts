import { countOf, createToolErrorEvent, createToolEvent, type HarnessDriver, toStringValue } from './driver.ts';

/** Any program: a JSON line in starts a turn, and a JSON line out ends it. */
export const commandDriver: HarnessDriver = {
  buildSettings: () => ({}),

  invoke({ command = [], settings: { model, thinking } }, _, relayed) {
    const env: Record<string, string> = {};
    if (model) env.USHER_MODEL = model;
    if (thinking) env.USHER_THINKING = thinking;
    if (relayed?.provider === 'anthropic') {
      Object.assign(env, { ANTHROPIC_BASE_URL: relayed.url, ANTHROPIC_API_KEY: relayed.key });
    } else if (relayed) Object.assign(env, { OPENAI_BASE_URL: `${relayed.url}/v1`, OPENAI_API_KEY: relayed.key });
    return { args: [...command], env };
  },

  createSession: ({ send, report }) => ({
    turn: (text, messages) => send({ type: 'turn', text, messages }),
    receive(line) {
      switch (toStringValue(line?.type)) {
        case 'text':
          return report({ type: 'text', text: toStringValue(line?.text) });
        case 'tool':
          return report(createToolEvent(line?.tool, line?.args));
        case 'refusal':
          return report(
            createToolErrorEvent(line?.tool, line?.code ? JSON.stringify(line) : toStringValue(line?.message)),
          );
        case 'usage': {
          const [input, output, cached] = [countOf(line?.input), countOf(line?.output), countOf(line?.cached)];
          return report({ type: 'usage', model: toStringValue(line?.model), input, output, cached });
        }
        default: {
          const error = line?.error ? toStringValue(line.error) || JSON.stringify(line.error) : undefined;
          return report({ type: 'turn-end', text: toStringValue(line?.text), ...(error && { error }) });
        }
      }
    },
  }),
};
