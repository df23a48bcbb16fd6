/**
 * One exchange in each wire format: the prompt has 7 tokens, and the reply is `WORDS`, stopped at
 * the limit of 3. `opening` holds no token, and `closing` ends the reply.
 */
import { fileURLToPath } from 'node:url';
import { DONE, delta, event, token, usage } from '../support/mock-server.js';
import { VLLM_MODEL } from '../support/triton.js';
import { grpcFrame, inferResponse, streamed, streamedError } from '../support/triton-schema.js';
import { PROMPT } from './probe.js';

export const WORDS = ['Hé', ' 日本', ' 🙂'];
export const TEXT = WORDS.join('');

const example = (name) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
const json = JSON.stringify;
const line = (value, end = '\n') => json(value) + end;
const named = (type, fields = {}) => `event: ${type}\n${event({ type, ...fields })}`;
const soFar = (index) => WORDS.slice(0, index + 1).join('');

const MESSAGES = [{ role: 'user', content: PROMPT }];
const OPENAI_FIELDS = { model: 'm', max_tokens: 3, ignore_eos: true };
const OPENAI_STREAM = { stream: true, stream_options: { include_usage: true } };
const OPENAI_USAGE = { prompt_tokens: 7, completion_tokens: 3 };
const OPENAI_ERROR = { error: { message: 'boom', code: 500 } };
const USAGE = { input_tokens: 7, output_tokens: 3 };
const RESPONSE = {
  status: 'incomplete',
  incomplete_details: { reason: 'max_output_tokens' },
  usage: USAGE,
};
const OLLAMA_END = { done: true, done_reason: 'length', prompt_eval_count: 7, eval_count: 3 };
const TGI_DETAILS = { finish_reason: 'length', generated_tokens: 3 };

const sglangMeta = (tokens, reason = null) => ({
  prompt_tokens: 7,
  completion_tokens: tokens,
  finish_reason: reason,
});
const tritonOutputs = (text, tokens, reason) => ({
  text_output: text,
  finish_reason: reason,
  num_input_tokens: 7,
  num_output_tokens: tokens,
});
const tritonInputs = (stream) => ({
  text_input: PROMPT,
  stream,
  sampling_parameters: json({ max_tokens: 3, ignore_eos: true }),
  exclude_input_in_output: true,
  return_finish_reason: true,
  return_num_input_tokens: true,
  return_num_output_tokens: true,
});
const tritonDialect = (decoupled) => ({
  triton: [
    {
      name: 'm',
      decoupled,
      inputs: VLLM_MODEL.inputs,
      textInput: 'text_input',
      textOutput: 'text_output',
    },
  ],
});

const vllmGenerate = (end) => ({
  target: { backend: 'vllm-generate' },
  path: '/generate',
  body: { prompt: PROMPT, max_tokens: 3, ignore_eos: true, stream: true },
  opening: [line({ text: [PROMPT] }, end)],
  token: (_word, index) => line({ text: [PROMPT + soFar(index)] }, end),
  closing: [],
  error: line({ error: 'boom' }, end),
  seen: { inputTokens: null, outputTokens: null, finishReason: null },
});

const sglang = (textAt) => ({
  target: { backend: 'sglang' },
  path: '/generate',
  body: { text: PROMPT, sampling_params: { max_new_tokens: 3, ignore_eos: true }, stream: true },
  opening: [],
  token: (word, index) => event({ text: textAt(word, index), meta_info: sglangMeta(index + 1) }),
  closing: [event({ text: '', meta_info: sglangMeta(3, { type: 'length' }) }), DONE],
  error: event(OPENAI_ERROR),
});

export const STREAMS = {
  'openai-chat': {
    target: { backend: 'openai-chat' },
    path: '/v1/chat/completions',
    body: { ...OPENAI_FIELDS, ...OPENAI_STREAM, messages: MESSAGES },
    opening: [delta({ role: 'assistant', content: '' })],
    token,
    closing: [event({ choices: [{ delta: {}, finish_reason: 'length' }] }), usage(3, 7), DONE],
    error: event(OPENAI_ERROR),
  },
  'openai-completions': {
    target: { backend: 'openai-completions' },
    path: '/v1/completions',
    body: { ...OPENAI_FIELDS, ...OPENAI_STREAM, prompt: PROMPT },
    opening: [],
    token: (text) => event({ choices: [{ text, finish_reason: null }], usage: null }),
    closing: [
      event({ choices: [{ text: '', finish_reason: 'length' }], usage: OPENAI_USAGE }),
      DONE,
    ],
    error: event({ object: 'error', message: 'boom' }),
  },
  'openai-responses': {
    target: { backend: 'openai-responses' },
    path: '/v1/responses',
    body: { model: 'm', input: PROMPT, max_output_tokens: 3, stream: true, store: false },
    opening: [named('response.created', { response: { output: [], error: null } })],
    token: (text) => named('response.output_text.delta', { delta: text }),
    closing: [
      named('response.output_text.done', { text: TEXT }),
      named('response.incomplete', { response: RESPONSE }),
    ],
    error: named('response.failed', { response: { status: 'failed', error: { message: 'boom' } } }),
  },
  anthropic: {
    target: { backend: 'anthropic' },
    path: '/v1/messages',
    body: { model: 'm', messages: MESSAGES, max_tokens: 3, stream: true },
    opening: [
      named('message_start', { message: { usage: { input_tokens: 7, output_tokens: 1 } } }),
      named('content_block_start', { content_block: { type: 'text', text: '' } }),
      named('ping'),
    ],
    token: (text) => named('content_block_delta', { delta: { type: 'text_delta', text } }),
    closing: [
      named('message_delta', { delta: { stop_reason: 'max_tokens' }, usage: { output_tokens: 3 } }),
      named('message_stop'),
    ],
    error: named('error', { error: { type: 'overloaded_error', message: 'boom' } }),
  },
  'vllm-generate with LF': vllmGenerate('\n'),
  'vllm-generate with NUL': vllmGenerate('\0'),
  'sglang, cumulative': sglang((_word, index) => soFar(index)),
  'sglang, incremental': sglang((word) => word),
  tgi: {
    target: { backend: 'tgi' },
    path: '/generate_stream',
    body: { inputs: PROMPT, parameters: { max_new_tokens: 3, details: true } },
    opening: [':\n\n'],
    token: (text) =>
      event({ token: { text, special: false }, generated_text: null, details: null }),
    closing: [
      event({
        token: { text: '</s>', special: true },
        generated_text: TEXT,
        details: { ...TGI_DETAILS, input_length: 7 },
      }),
    ],
    error: event({ error: 'boom', error_type: 'overloaded' }),
  },
  'ollama chat': {
    target: { backend: 'ollama' },
    path: '/api/chat',
    body: { model: 'm', messages: MESSAGES, options: { num_predict: 3 }, stream: true },
    opening: [],
    token: (content) => line({ message: { role: 'assistant', content }, done: false }),
    closing: [line({ message: { content: '' }, ...OLLAMA_END })],
    error: line({ error: 'boom' }),
  },
  'ollama generate': {
    target: { backend: 'ollama' },
    route: '/api/generate',
    path: '/api/generate',
    body: { model: 'm', prompt: PROMPT, options: { num_predict: 3 }, stream: true },
    opening: [],
    token: (response) => line({ response, done: false }),
    closing: [line({ response: '', ...OLLAMA_END })],
    error: line({ error: 'boom' }),
  },
  triton: {
    target: { backend: 'triton', dialect: tritonDialect(true) },
    path: '/v2/models/m/generate_stream',
    body: { ...tritonInputs(true), parameters: {} },
    opening: [],
    token: (text) => event(tritonOutputs(text, 1, 'None')),
    closing: [event(tritonOutputs('', 0, 'length'))],
    error: event({ error: 'boom' }),
  },
  'triton-grpc': {
    target: { backend: 'triton-grpc' },
    path: '/inference.GRPCInferenceService/ModelStreamInfer',
    body: tritonInputs(true),
    opening: [],
    token: (text) => streamed(tritonOutputs(text, 1, 'None')),
    closing: [streamed(tritonOutputs('', 0, 'length')), streamed({}, true)],
    error: streamedError('boom'),
  },
  'the example module': {
    target: { backend: example('backend.mjs') },
    path: '/talk',
    body: { dialogue: `user: ${PROMPT}`, limit: 3 },
    opening: [],
    token: (text) => line({ token: text }),
    closing: [line({ stats: { read: 7, written: 3 } })],
    error: line({ problem: 'boom' }),
    seen: { finishReason: null },
  },
  'a template': {
    target: { backend: fileURLToPath(new URL('streaming-template.yaml', import.meta.url)) },
    path: '/models/m/talk',
    body: { input: { text: `Q: ${PROMPT}` }, limit: 3, stream: true },
    opening: [event({ queued: true })],
    token: (text) => event({ pieces: [{ text }] }),
    closing: [event({ why: 'length', used: { in: 7, out: 3 } }), 'data: END\n\n'],
    error: event({ trouble: { message: 'boom' } }),
  },
};

const whole = (backend, path, reply, rest = {}) => ({
  target: { backend, stream: false },
  path,
  reply: (text) => json(reply(text)),
  error: json({ error: 'boom' }),
  ...rest,
});
const NO_COUNTS = { seen: { inputTokens: null, outputTokens: null, finishReason: null } };

export const WHOLES = {
  'openai-chat': whole('openai-chat', '/v1/chat/completions', (content) => ({
    choices: [{ message: { content }, finish_reason: 'length' }],
    usage: OPENAI_USAGE,
  })),
  'openai-completions': whole('openai-completions', '/v1/completions', (text) => ({
    choices: [{ text, finish_reason: 'length' }],
    usage: OPENAI_USAGE,
  })),
  'openai-responses': whole('openai-responses', '/v1/responses', (text) => ({
    ...RESPONSE,
    output: [{ type: 'message', content: [{ type: 'output_text', text }] }],
  })),
  anthropic: whole('anthropic', '/v1/messages', (text) => ({
    type: 'message',
    content: [{ type: 'text', text }],
    stop_reason: 'max_tokens',
    usage: USAGE,
  })),
  'vllm-generate': whole(
    'vllm-generate',
    '/generate',
    (text) => ({ text: [PROMPT + text] }),
    NO_COUNTS,
  ),
  sglang: whole('sglang', '/generate', (text) => ({
    text,
    meta_info: sglangMeta(3, { type: 'length' }),
  })),
  tgi: whole('tgi', '/generate', (text) => ({ generated_text: text, details: TGI_DETAILS }), {
    seen: { inputTokens: null },
  }),
  mii: whole('mii', '/mii/m', (text) => [
    { generated_text: text, prompt_length: 7, generated_length: 3, finish_reason: 'length' },
  ]),
  ollama: whole('ollama', '/api/chat', (content) => ({ message: { content }, ...OLLAMA_END })),
  'triton generate': whole('triton', '/v2/models/m/generate', (text) =>
    tritonOutputs(text, 3, 'length'),
  ),
  'triton infer': whole(
    'triton',
    '/v2/models/m/infer',
    (text) => ({
      outputs: Object.entries(tritonOutputs(text, 3, 'length')).map(([name, value]) => ({
        name,
        data: [value],
      })),
    }),
    { route: '/v2/models/m/infer' },
  ),
  'triton-grpc': {
    target: { backend: 'triton-grpc', stream: false, dialect: tritonDialect(false) },
    path: '/inference.GRPCInferenceService/ModelInfer',
    reply: (text) => grpcFrame('Response', inferResponse(tritonOutputs(text, 3, 'length'))),
  },
  'triton-grpc to a decoupled model': {
    target: { backend: 'triton-grpc', stream: false, dialect: tritonDialect(true) },
    path: '/inference.GRPCInferenceService/ModelStreamInfer',
    reply: (text) => streamed(tritonOutputs(text, 3, 'length'), true),
    error: streamedError('boom'),
  },
  'the example template': whole(
    example('template.yaml'),
    `/generate?prompt=${encodeURIComponent(PROMPT)}&max_tokens=3`,
    (text) => ({ text }),
    NO_COUNTS,
  ),
};
