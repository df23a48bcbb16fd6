import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { isolateCaches, jsonl, play, prepare, words } from '../harness.js';
import { range, replay, said, saveFolder, user, wekaRequest, wekaTrace } from './recordings.js';

isolateCaches();

const assistant = (content) => ({ role: 'assistant', content });
const EPOCH_MS = Date.UTC(2025, 0, 1);

/** Two questions asked at once, a sub-agent whose reply no prompt repeats, and their join. */
const CALLS = [
  [0, 100, [user('north')], 'cold'],
  [50, 300, [user('south')], 'warm'],
  [120, 350, [user('check')], 'looks right'],
  [
    400,
    500,
    [user('north'), assistant('cold'), user('south'), assistant('warm'), user('so?')],
    'mild',
  ],
].map(([startMs, endMs, messages, reply]) => ({
  startMs,
  endMs,
  attributes: {
    'gen_ai.operation.name': 'Chat',
    'gen_ai.input.messages': JSON.stringify(messages),
    'gen_ai.output.text': reply,
    'gen_ai.usage.output_tokens': 7,
    'gen_ai.request.temperature': 0.5,
  },
}));
const TOOL_SPAN = {
  startMs: 0,
  endMs: 900,
  attributes: { 'gen_ai.operation.name': 'execute_tool' },
};

function flatSpan({ startMs, endMs, ...rest }, at) {
  const [start_time, end_time] = [startMs, endMs].map((ms) =>
    new Date(EPOCH_MS + ms).toISOString(),
  );
  return { trace_id: 't', span_id: `s${at}`, start_time, end_time, ...rest };
}

function otlpSpan({ startMs, endMs, attributes }) {
  const wrap = (value) => {
    if (typeof value === 'string') return { stringValue: value };
    return Number.isInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  };
  return {
    traceId: 't',
    startTimeUnixNano: `${EPOCH_MS + startMs}000000`,
    endTimeUnixNano: `${EPOCH_MS + endMs}000000`,
    attributes: Object.entries(attributes).map(([key, value]) => ({ key, value: wrap(value) })),
  };
}

const otlp = (calls) => ({ resourceSpans: [{ scopeSpans: [{ spans: calls.map(otlpSpan) }] }] });

test.each([
  ['a trace', JSON.stringify({ spans: [TOOL_SPAN, ...CALLS].map(flatSpan) }, null, 2)],
  ['a span a line', CALLS.map(flatSpan).reverse()],
  ['OTLP batches', [otlp(CALLS.slice(2)), otlp([TOOL_SPAN]), otlp(CALLS.slice(0, 2))]],
])('spans as %s give the same graph', async (_, content) => {
  const { waits, turns, findings } = await replay(content);

  expect(JSON.stringify(waits)).toBe('[[[],0],[[],50],[[0],20],[[1,2],50]]');
  expect(said(turns[3]).join()).toBe(
    'user: north,assistant: cold,user: south,assistant: warm,user: so?',
  );
  expect(turns[3]).toMatchObject({ outputTokens: 7, body: { temperature: 0.5 } });
  expect(findings).toEqual([]);
});

test('spans may take live replies, hold tools or only lengths, or have failed', async () => {
  const live = await replay(CALLS.map(flatSpan), { history: 'live' });
  expect(live.turns[3].messages[3].content).toBe('reply 0 1');

  const call = { type: 'tool_call', id: 'c1', name: 'ls', arguments: { all: true } };
  const messages = [
    { role: 'user', parts: [{ type: 'text', content: 'list' }] },
    { role: 'assistant', parts: [call] },
    { role: 'tool', parts: [{ type: 'tool_call_response', id: 'c1', response: 'a.txt' }] },
  ];
  const attributes = [
    {
      'gen_ai.input.messages': messages,
      'gen_ai.system_instructions': [{ type: 'text', content: 'Be brief.' }],
      'gen_ai.tool.definitions': [{ type: 'function', name: 'ls' }],
    },
    { 'gen_ai.usage.prompt_tokens': 30, 'gen_ai.request.seed': 4 },
    { 'gen_ai.usage.input_tokens': 9, 'gen_ai.operation.name': 'plan' },
  ];
  const spans = attributes.map((it, at) => flatSpan({ startMs: at, endMs: at, attributes: it }));
  const { turns, findings } = await replay([...spans, { ...spans[0], status: { code: 2 } }]);

  expect(findings[0].message).toContain('"gen_ai.operation.name=plan" in 1 session: not sent');
  expect(turns[0].tools).toEqual([{ name: 'ls' }]);
  expect(said(turns[0])).toEqual(['system: Be brief.', 'user: list', 'assistant: ', 'tool: a.txt']);
  expect(turns.slice(1).map((turn) => words(turn.prompt).length)).toEqual([30]);
  expect(findings[0].message).toMatch(
    /1 session: not sent, as the recorded call failed.*request.seed/,
  );
});

test("MLPerf's rows give a request for each reply, and a broken conversation is left out whole", async () => {
  const call = { id: 'c1', type: 'function', function: { name: 'ls', arguments: '{}' } };
  const tools = [{ type: 'function', function: { name: 'ls' } }];
  const rows = [
    { ...user('list'), system: 'Be brief.', tools },
    { role: 'assistant', tool_calls: [call], reasoning_content: 'x'.repeat(400) },
    { role: 'tool', tool_results: [{ tool_call_id: 'c1', content: 'a.txt' }], delay_seconds: 0.25 },
    assistant('One file.'),
  ].map((row, at) => ({ conversation_id: 'a', turn: at + 1, ...row }));
  const gapped = [rows[0], rows[2]].map((row) => ({ ...row, conversation_id: 'b' }));
  const { turns, waits, findings } = await replay([rows[2], ...gapped, rows[0], rows[1], rows[3]]);

  expect(turns[1].tools).toEqual([{ name: 'ls' }]);
  expect(turns[1].messages).toEqual([
    { role: 'system', content: 'Be brief.' },
    user('list'),
    { ...assistant(''), toolCalls: [{ id: 'c1', name: 'ls', arguments: '{}' }] },
    { role: 'tool', content: 'a.txt', toolCallId: 'c1' },
  ]);
  expect(turns.map((turn) => turn.outputTokens)).toEqual([108, 2]);
  expect(waits[1]).toEqual([[0], 250]);
  expect(findings[0].message).toMatch(/1 of 2 sessions.*line 3: its conversation lacks turn 2/);
});

const ask = (text, more = {}) => ({ messages: [user(text)], ...more });
const node = (session_id, ...turns) => ({ session_id, turns });

test("in AIPerf's DAG, forks inherit the live history and spawns join", async () => {
  const spawns = ['quick', { children: ['slow'], join_at: 2 }];
  const { turns, waits } = await replay([
    node('quick', ask('q')),
    node('root', ask('a', { spawns }), ask('b', { delay: 40 }), ask('c', { forks: ['fork'] })),
    node('slow', ask('s1'), ask('s2', { max_tokens: 3, extra: { seed: 1 } })),
    node('fork', ask('f', { tools: [{ function: { name: 'ls' } }] })),
  ]);

  expect(turns.map((turn) => turn.messages.at(-1).content).join()).toBe('a,q,s1,s2,b,c,f');
  expect(JSON.stringify(waits)).toBe(
    '[[[],0],[[0],0],[[0],0],[[2],0],[[0,1],40],[[3,4],0],[[5],0]]',
  );
  expect(said(turns[3])).toEqual(['user: s1', 'assistant: reply 0 2', 'user: s2']);
  expect(turns[3]).toMatchObject({ outputTokens: 3, body: { seed: 1 } });
  expect(turns[6].messages.map((it) => it.content).join()).toBe(
    'a,reply 0 0,b,reply 0 4,c,reply 0 5,f',
  );
  expect(turns[6].tools).toEqual([{ name: 'ls' }]);
});

test('an orchestrator sends nothing, and its rounds share one pause each', async () => {
  const lead = {
    session_id: 'lead',
    orchestrator: true,
    spawns: ['x', 'y'],
    rounds: 2,
    think_time_ms: 100,
  };
  const children = [node('x', ask('x')), node('y', ask('y'))];
  expect((await replay([lead, ...children])).waits.slice(2)).toEqual(Array(2).fill([[0, 1], 100]));

  const { waits } = await replay([{ ...lead, think_time_sigma: 1 }, ...children]);
  expect(waits[2]).toEqual(waits[3]);
  expect(waits[2][1]).not.toBe(100);
});

test("AIPerf's turns keep their system prompt, delays and lengths", async () => {
  const turns = [{ role: 'system', text: 'Be brief.' }, { text: 'a' }];
  const later = [{ text: 'b', delay: 30, output_length: 4 }, { text: 'c' }];
  const played = await replay([node('s', ...turns), node('s', ...later)], { thinkTime: '1s' });

  expect(said(played.turns[1])).toEqual([
    'system: Be brief.',
    'user: a',
    'assistant: reply 0 0',
    'user: b',
  ]);
  expect(played.turns[1].outputTokens).toBe(4);
  expect(played.waits.slice(1).map(([, pauseMs]) => pauseMs)).toEqual([30, 1000]);
});

test("Mooncake's text and lengths are appended, and its other rows are whole", async () => {
  const rows = [
    { timestamp: 1000, input_length: 600, hash_ids: [1, 2] },
    { timestamp: 3000, input_length: 700, hash_ids: [1, 3] },
    { delay: 80, text_input: 'more', extra: { seed: 1 } },
    { messages: [user('whole')] },
    { payload: { messages: [user('raw')], top_p: 0.5 } },
  ].map((row) => ({ session_id: 's', output_length: 5, ...row }));
  const other = { timestamp: 2000, input_length: 9, output_length: 5 };
  const { turns, graph, findings } = await replay([...rows, other], { traceSpeed: 2 }, 9);

  expect(turns.map((turn) => turn.messages.length)).toEqual([1, 1, 3, 1, 1, 1]);
  expect(words(turns[1].prompt).slice(0, 512)).toEqual(words(turns[0].prompt).slice(0, 512));
  expect(turns.slice(2, 5).map((turn) => turn.body)).toEqual([
    { seed: 1 },
    undefined,
    { top_p: 0.5 },
  ]);
  expect(new Set(turns.map((turn) => turn.outputTokens))).toEqual(new Set([5]));
  expect(graph.steps.slice(1, 3)).toMatchObject([
    { notBeforeUs: 1e6, pauseUs: 0 },
    { pauseUs: 40_000 },
  ]);
  expect([turns.at(-1).startUs, findings]).toEqual([500_000, []]);
});

const chat = (chat_id, parent_chat_id, timestamp = 0, hash_ids = [1]) => {
  const lengths = { input_length: hash_ids.length * 16, output_length: 2 };
  return { chat_id, parent_chat_id, timestamp, hash_ids, ...lengths };
};

test("Bailian's rows follow their parents, in seconds and blocks of 16", async () => {
  const rows = [chat(2, 1, 4.5, [1, 2]), chat(1, -1, 1), chat(3, 1, 6, [1, 3]), chat(4, -1, 2)];
  const { turns, graph } = await replay(rows, {}, 9);

  expect(graph.steps.map((step) => `${step.after}@${step.notBeforeUs}`)).toEqual([
    '@0',
    '0@3500000',
    '0@5000000',
  ]);
  expect(turns.map((turn) => turn.prompt.startsWith(turns[0].prompt))).toEqual(Array(4).fill(true));
  expect(turns.map((turn) => words(turn.prompt).length)).toEqual([16, 32, 32, 16]);

  const apart = await replay(rows, { multiTurn: false }, 9);
  expect(apart.turns.map((turn) => turn.startUs / 1e6)).toEqual([0, 1, 3.5, 5]);
});

const chain = (length, turn) => [
  ...range(1, length).map((at) => node(`n${at}`, turn(`n${at + 1}`))),
  node(`n${length + 1}`, ask('z')),
];

test.each([
  ['line 2: "2" depends on "9", which is missing', [chat(1, -1), chat(2, 9)]],
  [
    'line 2: "2" depends on "1"[^]*line 1 was left out: "chat_id" is',
    [chat({ a: 1 }, -1), chat(2, 1)],
  ],
  ['line 1: "1" depends on itself', [chat(1, 2), chat(2, 1)]],
  ['line 2: the id "1" is used twice', [chat(1, -1), chat(1, -1)]],
  ['line 1: "a" depends on "b", which is missing', [node('a', ask('a', { spawns: ['b'] }))]],
  [
    'line 1: "a" depends on itself',
    [node('a', ask('a', { forks: ['b'] })), node('b', ask('b', { forks: ['a'] }))],
  ],
  [
    'line 1: the fork "b" ends its parent',
    [node('a', ask('a', { forks: ['b'] }), ask('a')), node('b', ask('b'))],
  ],
  [
    'line 1: "join_at" is 1',
    [node('a', ask('a', { spawns: [{ children: ['b'], join_at: 1 }] })), node('b', ask('b'))],
  ],
  [
    'line 18: the session has more than 16 levels',
    chain(30, (child) => ask('a', { spawns: [child] })),
  ],
  [
    'line \\d+: the session has more than 20,000 requests',
    chain(12, (child) => ask('a', { spawns: Array(9).fill(child) })),
  ],
  [
    'line 2: the session has more than 1,000 requests that start',
    chain(1, (child) => ask('a', { spawns: Array(1001).fill(child) })),
  ],
])('a broken graph is refused: %s', async (message, rows) => {
  await expect(replay(rows)).rejects.toThrow(new RegExp(`recording.jsonl, ${message}`));
});

test("a folder's files are read in order of their names, and again when one changes", async () => {
  const dataset = saveFolder({
    'b/more.jsonl.gz': gzipSync(jsonl([{ prompt: 'two' }, { prompt: '' }])),
    'a.csv': 'prompt,output_tokens\none,5\n',
    '.hidden.json': '{',
    'notes.txt': 'not a prompt',
  });
  const read = () => play({ dataset, datasetOrder: 'file' }, 3);
  const { turns, notes, findings } = await read();

  expect(turns.map((turn) => turn.prompt)).toEqual(['one', 'two', 'one']);
  expect(notes[0]).toContain('in 2 files (1 other file not read)');
  expect(findings[0].message).toContain('line 2 of b/more.jsonl.gz');

  writeFileSync(join(dataset, 'c.json'), '[{"prompt": "three"}]');
  expect((await read()).turns[2].prompt).toBe('three');
});

test.each([
  ['without a data file', { 'README.md': 'a' }],
  [
    'b.json has WEKA',
    { 'a.json': '[{"prompt":"a"}]', 'b.json': jsonl([wekaTrace([wekaRequest(0, [1])])]) },
  ],
  [
    'b.jsonl, line 1: "2" depends on "9"',
    { 'a.jsonl': jsonl([chat(1, -1)]), 'b.jsonl': jsonl([chat(2, 9)]) },
  ],
  ['has no request to replay', { 'a.json': JSON.stringify(otlp([TOOL_SPAN])) }],
])('a folder is refused: %s', async (message, files) => {
  await expect(prepare({ dataset: saveFolder(files) })).rejects.toThrow(message);
});
