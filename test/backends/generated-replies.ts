/**
 * Writes a modelled generation in each streamed wire format. The model makes one token for each
 * choice every `STEP_US`, so that is the true time per output token of every reply.
 */
import { fileURLToPath } from 'node:url';
import { DONE, event } from '../support/mock-server.js';
import { streamed } from '../support/triton-schema.js';
import { PROMPT } from './probe.js';
import { STREAMS } from './wire-samples.js';

export const STEP_US = 20_000;
const PREFILL_US = 100_000;

const line = (value) => `${JSON.stringify(value)}\n`;
const named = (type, fields) => `event: ${type}\n${event({ type, ...fields })}`;
const tritonOutputs = ({ text, tokens, isLast }) => ({
  text_output: text,
  num_output_tokens: tokens,
  finish_reason: isLast ? 'length' : 'None',
});

const openAi = (content, opening) => ({
  has: ['choices', 'reasoning', 'total', 'packing', 'keepAlives'],
  opening,
  piece: ({ text, choice }) => event({ choices: [{ index: choice, ...content(text) }] }),
  finish: (index) => event({ choices: [{ index, ...content(''), finish_reason: 'length' }] }),
  closing: (total, reasoning_tokens) => [
    event({
      choices: [],
      usage: { completion_tokens: total, completion_tokens_details: { reasoning_tokens } },
    }),
    DONE,
  ],
});
const chat = openAi(
  (content) => ({ delta: { content } }),
  (index) => event({ choices: [{ index, delta: { role: 'assistant', content: '' } }] }),
);

const sglang = (pick) => ({
  has: ['choices', 'packing'],
  piece: (piece) =>
    event({
      index: piece.choice,
      text: pick(piece),
      output_ids: Array(pick === cumulative ? piece.tokensSoFar : piece.tokens).fill(1),
      meta_info: { completion_tokens: piece.tokensSoFar },
    }),
  closing: () => [DONE],
});
const cumulative = ({ textSoFar }) => textSoFar;

/** The wire samples' targets and errors, with `has` listing what each format can express. */
const WRITERS = {
  'openai-chat': chat,
  'openai-completions': openAi((text) => ({ text })),
  'openai-responses': {
    has: ['reasoning', 'total', 'packing', 'keepAlives'],
    closing: (output_tokens, reasoning_tokens) => [
      named('response.completed', {
        response: { usage: { output_tokens, output_tokens_details: { reasoning_tokens } } },
      }),
    ],
  },
  anthropic: {
    has: ['reasoning', 'total', 'packing', 'keepAlives'],
    closing: (output_tokens, thinking_tokens) => [
      named('message_delta', {
        delta: { stop_reason: 'max_tokens' },
        usage: { output_tokens, output_tokens_details: { thinking_tokens } },
      }),
    ],
  },
  'vllm-generate with LF': {
    has: [],
    piece: ({ textSoFar }) => line({ text: [PROMPT + textSoFar] }),
    closing: () => [],
  },
  'sglang, cumulative': sglang(cumulative),
  'sglang, incremental': sglang(({ text }) => text),
  tgi: {
    has: ['total'],
    piece: ({ text, isLast, textSoFar }, total) =>
      event({
        token: { text: text || '</s>', special: text === '' },
        ...(isLast && { generated_text: textSoFar, details: { generated_tokens: total } }),
      }),
    closing: () => [],
  },
  'ollama chat': {
    has: ['total', 'packing', 'keepAlives'],
    closing: (eval_count) => [line({ message: { content: '' }, done: true, eval_count })],
  },
  triton: { has: ['packing'], piece: (piece) => event(tritonOutputs(piece)), closing: () => [] },
  'triton-grpc': {
    has: ['packing'],
    piece: (piece) => streamed(tritonOutputs(piece)),
    closing: () => [streamed({}, true)],
  },
  'the example module': {
    has: ['total', 'packing', 'keepAlives'],
    closing: (written) => [line({ stats: { read: 7, written } })],
  },
  'a template': {
    has: ['total', 'packing', 'keepAlives'],
    closing: (out) => [event({ used: { out } }), 'data: END\n\n'],
  },
};

export const FORMATS = {
  ...Object.fromEntries(
    Object.entries(WRITERS).map(([name, writer]) => {
      const { target, error, token } = STREAMS[name];
      return [name, { target, error, piece: ({ text }) => token(text), ...writer }];
    }),
  ),
  "vLLM's transcripts": {
    ...chat,
    target: { backend: 'openai-transcriptions' },
    error: STREAMS['openai-chat'].error,
  },
  "a template of OpenAI's format": {
    ...chat,
    opening: undefined,
    target: { backend: fileURLToPath(new URL('chat-template.yaml', import.meta.url)) },
    error: event({ error: 'boom' }),
  },
};

/** One choice's events. Its first `words` tokens have text, and the next `empty` have none. */
function piecesOf({ words, empty, packing, isFirstAlone }, choice) {
  const texts = Array.from({ length: words + empty }, (_, at) =>
    at < words ? ` w${at + 100}` : '',
  );
  const pieces = [];
  for (let from = 0; from < texts.length; ) {
    const to = Math.min(texts.length, from + (from === 0 && isFirstAlone ? 1 : packing));
    pieces.push({
      choice,
      text: texts.slice(from, to).join(''),
      textSoFar: texts.slice(0, to).join(''),
      tokens: to - from,
      tokensSoFar: to,
      isLast: to === texts.length,
    });
    from = to;
  }
  return pieces;
}

/** The reads of a reply as `[atUs, bytes]`, and the true times of its first and last tokens. */
export function writeReply(format, generation) {
  const { choices, hidden, words, empty, keepAlives, countError } = generation;
  const indexes = [...Array(choices).keys()];
  const tokens = choices * (hidden + words + empty);
  const total = countError === null ? undefined : Math.ceil(tokens * countError);
  const timeOf = ({ tokensSoFar }) => PREFILL_US + (hidden + tokensSoFar) * STEP_US;

  const pieces = indexes
    .flatMap((choice) => piecesOf(generation, choice))
    .sort((one, other) => timeOf(one) - timeOf(other));
  const [firstUs, lastUs] = [timeOf(pieces[0]), timeOf(pieces.at(-1))];
  const late = [
    ...Array.from({ length: keepAlives }, () => format.piece({ text: '', choice: 0 })),
    ...(format.finish ? indexes.map(format.finish) : []),
    ...format.closing(total, choices * hidden),
  ];
  const reads = [
    ...(format.opening ? indexes.map((index) => [10, format.opening(index)]) : []),
    ...pieces.map((piece) => [timeOf(piece), format.piece(piece, total)]),
    ...late.map((bytes) => [lastUs + 25 * STEP_US, bytes]),
  ];
  return { reads, firstUs, lastUs, tokens };
}
