import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { liveMessage } from '../../src/core/tools.js';
import { Reply } from '../../src/engine/exchange/reply.js';
import { DONE, delta, event } from '../support/mock-server.js';
import { fileWith, replay, targetOf, turnOf } from './probe.js';

const parameters = { type: 'object', properties: { city: { type: 'string' } } };
const weather = { name: 'weather', description: 'Now', parameters };
const calls = [
  { id: 'fn.a:0', name: 'weather', arguments: '{"city":"Oslo"}' },
  { id: 'b', name: 'time', arguments: '{}' },
];
const turn = {
  tools: [weather, { name: 'time' }],
  messages: [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Oslo?' },
    { role: 'assistant', content: '', toolCalls: calls },
    { role: 'tool', content: 'rain', toolCallId: 'fn.a:0' },
    { role: 'tool', content: 'noon', toolCallId: 'b' },
    { role: 'user', content: 'So?' },
  ],
};
const [system, asked, , , , last] = turn.messages;
const nestedTools = turn.tools.map((tool) => ({ type: 'function', function: tool }));

async function sent(backend, fields = {}) {
  return (await replay([], { backend, turn: { ...turn, ...fields } })).request.body;
}

test('chat completions carry tools, calls and results in their own form', async () => {
  const { messages, tools } = await sent('openai-chat');
  expect(tools).toEqual(nestedTools);
  expect(messages).toEqual([
    system,
    asked,
    {
      role: 'assistant',
      content: null,
      tool_calls: calls.map(({ id, ...call }) => ({ id, type: 'function', function: call })),
    },
    { role: 'tool', tool_call_id: 'fn.a:0', content: 'rain' },
    { role: 'tool', tool_call_id: 'b', content: 'noon' },
    last,
  ]);
});

test('the Responses API has calls and results as items, and tools that are not strict', async () => {
  const { input, tools } = await sent('openai-responses');
  expect(tools).toEqual([
    { type: 'function', ...weather, strict: false },
    { type: 'function', name: 'time', parameters: null, strict: false },
  ]);
  expect(input).toEqual([
    system,
    asked,
    ...calls.map(({ id, ...call }) => ({ type: 'function_call', call_id: id, ...call })),
    { type: 'function_call_output', call_id: 'fn.a:0', output: 'rain' },
    { type: 'function_call_output', call_id: 'b', output: 'noon' },
    last,
  ]);
});

test("the Responses API gets an assistant's text with its type, which llama.cpp requires", async () => {
  const reply = { role: 'assistant', content: 'Rain.' };
  const { input } = await sent('openai-responses', { messages: [asked, reply, last] });
  expect(input).toEqual([asked, { type: 'message', ...reply }, last]);
});

test("Anthropic gets one reply's results in one message, under ids that it allows", async () => {
  const body = await sent('anthropic', { body: { tools: nestedTools } });
  expect(body.system).toBe('Be brief.');
  expect(body.tools).toEqual([
    { name: 'weather', description: 'Now', input_schema: parameters },
    { name: 'time', input_schema: { type: 'object', properties: {} } },
  ]);
  expect(body.messages).toEqual([
    asked,
    {
      role: 'assistant',
      content: [
        { type: 'tool_use', id: 'fn_2ea_3a0', name: 'weather', input: { city: 'Oslo' } },
        { type: 'tool_use', id: 'b', name: 'time', input: {} },
      ],
    },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: 'fn_2ea_3a0', content: 'rain' },
        { type: 'tool_result', tool_use_id: 'b', content: 'noon' },
        { type: 'text', text: 'So?' },
      ],
    },
  ]);
});

test('Ollama gets arguments as objects, and results that name their tool', async () => {
  const { messages, tools } = await sent('ollama');
  expect(tools).toEqual(nestedTools);
  expect(messages[2].tool_calls[0].function).toEqual({
    name: 'weather',
    arguments: { city: 'Oslo' },
  });
  expect(messages.slice(3, 5)).toEqual([
    { role: 'tool', content: 'rain', tool_name: 'weather', tool_call_id: 'fn.a:0' },
    { role: 'tool', content: 'noon', tool_name: 'time', tool_call_id: 'b' },
  ]);
});

test("a user's back end gets plain messages, unless it says that it carries tools", async () => {
  const moduleWith = (fields) =>
    fileWith(
      'backend.mjs',
      `export default { framing: 'json', decode() {}, ${fields}
        encode: ({ messages, tools }) => ({ path: '/', body: JSON.stringify({ messages, tools }) }) }`,
    );
  const callLines =
    '{"name": "weather", "arguments": {"city":"Oslo"}}\n{"name": "time", "arguments": {}}';
  const history = [
    asked,
    { role: 'assistant', content: callLines },
    { role: 'user', content: 'rain\nnoon\nSo?' },
  ];

  expect(await sent(moduleWith(''))).toEqual({
    messages: [{ role: 'system', content: `${JSON.stringify(turn.tools)}\nBe brief.` }, ...history],
  });
  expect(await sent(moduleWith(''), { body: { tools: nestedTools } })).toEqual({
    messages: [system, ...history],
    tools: nestedTools,
  });
  expect(await sent(moduleWith("carries: ['tools'],"))).toEqual(turn);
});

const PIECES = ['{"ci', 'ty":', '"Os', 'lo', '"}'];
const chatCall = (index, call) => delta({ tool_calls: [{ index, function: call }] });
const block = (content_block) => event({ type: 'content_block_start', content_block });
const blockDelta = (value) => event({ type: 'content_block_delta', delta: value });
const item = (name) => event({ type: 'response.output_item.added', item: { name } });
const line = (message, done = false) => `${JSON.stringify({ message, done })}\n`;
const objectCalls = [
  { function: { name: 'weather', arguments: { city: 'Oslo' } } },
  { function: { name: 'time', arguments: {} } },
];

/** Each has reasoning in its first read, and the text "Wait." in its second. */
const STREAMS = {
  'openai-chat': [
    delta({ reasoning_content: 'Hm' }),
    delta({ content: 'Wait.' }),
    chatCall(0, { name: 'weather', arguments: '' }),
    ...PIECES.map((piece) => chatCall(0, { arguments: piece })),
    chatCall(1, { name: 'time' }),
    DONE,
  ],
  anthropic: [
    blockDelta({ thinking: 'Hm' }),
    blockDelta({ text: 'Wait.' }),
    block({ type: 'tool_use', name: 'weather', input: {} }),
    ...PIECES.map((piece) => blockDelta({ partial_json: piece })),
    block({ type: 'tool_use', name: 'time', input: {} }),
    event({ type: 'message_stop' }),
  ],
  'openai-responses': [
    event({ type: 'response.reasoning_text.delta', delta: 'Hm' }),
    event({ type: 'response.output_text.delta', delta: 'Wait.' }),
    item('weather'),
    ...PIECES.map((it) => event({ type: 'response.function_call_arguments.delta', delta: it })),
    item('time'),
    event({ type: 'response.completed', response: {} }),
  ],
  ollama: [
    line({ thinking: 'Hm' }),
    line({ content: 'Wait.' }),
    line({ tool_calls: objectCalls }),
    line({}, true),
  ],
};

const WHOLES = {
  'openai-chat': { choices: [{ message: { content: 'Wait.', tool_calls: objectCalls } }] },
  anthropic: {
    type: 'message',
    content: [
      { text: 'Wait.' },
      { name: 'weather', input: { city: 'Oslo' } },
      { name: 'time', input: {} },
    ],
  },
  'openai-responses': { output: [{ content: [{ text: 'Wait.' }] }, ...calls] },
  ollama: { message: { content: 'Wait.', tool_calls: objectCalls }, done: true },
};

/** Read number `n` arrives at `n` milliseconds. */
function decoded(backend, reads) {
  const reply = new Reply(backend, turnOf(), true);
  for (const [at, text] of reads.entries()) {
    const bytes = Buffer.from(text);
    reply.push(bytes, 0, bytes.length, { atUs: (at + 1) * 1000, windowUs: 0 });
  }
  expect(reply.finalize()).toBeNull();
  reply.tokens.settle(reply.figures, false);
  return reply;
}

test.each(Object.keys(STREAMS))('%s: a reply keeps its calls, streamed or whole', async (name) => {
  const open = (stream) => loadBackend(targetOf('http://a', { backend: name, stream }), NO_SECRETS);
  const streaming = await open(true);
  const expected = { content: 'Wait.', toolCalls: calls.map(({ id, ...call }) => call) };

  // The second reply is read through the templates that the first one left.
  for (const reply of [decoded(streaming, STREAMS[name]), decoded(streaming, STREAMS[name])]) {
    expect(reply.kept?.message()).toMatchObject(expected);
    expect([reply.tokens.times.atUs[0], reply.tokens.answerUs]).toEqual([1000, 2000]);
  }
  const whole = decoded(await open(false), [JSON.stringify(WHOLES[name])]);
  expect(whole.kept.message()).toMatchObject(expected);
});

test('a live reply enters the history so that every scripted result still answers a call', () => {
  const scripted = turn.messages[2];
  const text = { role: 'assistant', content: 'Scripted.' };
  const live = (content, ...args) => ({
    role: 'assistant',
    content,
    toolCalls: args.map((it) => ({ id: 'live', name: 'search', arguments: it })),
  });
  const search = (id) => ({ id, name: 'search', arguments: '{}' });

  expect(liveMessage(scripted, live('Hm', '{}'))).toEqual({
    role: 'assistant',
    content: 'Hm',
    toolCalls: [search('fn.a:0'), calls[1]],
  });
  expect(liveMessage(scripted, live('', '{}', '{}', '{}')).toolCalls).toEqual([
    search('fn.a:0'),
    search('b'),
  ]);
  expect(liveMessage(scripted, live('Hm', '{"cut": "of'))).toBe(scripted);
  expect(liveMessage(scripted, live('Only text'))).toBe(scripted);
  expect(liveMessage(text, live(''))).toBe(text);
  expect(liveMessage(text, live('Hm', '{}'))).toEqual({
    role: 'assistant',
    content: 'Hm\n{"name": "search", "arguments": {}}',
  });
});
