// One reply of a model, `{text}` or `{tool, args}`, as each API streams it. Every reply costs the same tokens.
export const USAGE = { input: 100, output: 7, cached: 20 };

const { input, output, cached } = USAGE;

function buildAnthropicEvents(id, model, { text, tool, args }) {
  const usage = { input_tokens: input, cache_read_input_tokens: cached, output_tokens: 1 };
  const block = tool ? { type: 'tool_use', id: `toolu_${id}`, name: tool.name, input: {} } : { type: 'text', text: '' };
  const delta = tool ? { type: 'input_json_delta', partial_json: JSON.stringify(args) } : { type: 'text_delta', text };
  return [
    {
      type: 'message_start',
      message: { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [], usage },
    },
    { type: 'content_block_start', index: 0, content_block: block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: tool ? 'tool_use' : 'end_turn' }, usage: { output_tokens: output } },
    { type: 'message_stop' },
  ];
}

function buildResponsesEvents(id, model, { text, tool, args }) {
  const item = tool
    ? { type: 'function_call', id: `fc_${id}`, call_id: `call_${id}`, ...tool, arguments: JSON.stringify(args) }
    : {
        type: 'message',
        id: `msg_${id}`,
        role: 'assistant',
        content: [{ type: 'output_text', text, annotations: [] }],
      };
  const usage = {
    input_tokens: input + cached,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
    total_tokens: input + cached + output,
  };
  return [
    { type: 'response.created', response: { id: `resp_${id}`, model } },
    { type: 'response.output_item.added', output_index: 0, item },
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: { id: `resp_${id}`, model, status: 'completed', output: [item], usage } },
  ];
}

function buildChatEvents(id, model, { text, tool, args }) {
  const call = tool && { index: 0, id: `call_${id}`, function: { name: tool.name, arguments: JSON.stringify(args) } };
  const usage = {
    prompt_tokens: input + cached,
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens: output,
  };
  const chunk = (rest) => ({ id: `chat_${id}`, model, ...rest });
  return [
    chunk({ choices: [{ index: 0, delta: tool ? { tool_calls: [call] } : { content: text } }] }),
    chunk({ choices: [{ index: 0, delta: {}, finish_reason: tool ? 'tool_calls' : 'stop' }] }),
    chunk({ choices: [], usage }),
    '[DONE]',
  ];
}

/** The server-sent events of a reply to a call at `path`. */
export function buildReplyEvents(path, id, model, reply) {
  const api = path.includes('/messages')
    ? buildAnthropicEvents
    : path.includes('/responses')
      ? buildResponsesEvents
      : buildChatEvents;
  return api(id, model, reply).map((event) => {
    const data = typeof event === 'string' ? event : JSON.stringify(event);
    return `${event.type ? `event: ${event.type}\n` : ''}data: ${data}\n\n`;
  });
}
