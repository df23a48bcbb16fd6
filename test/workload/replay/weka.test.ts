import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isolateCaches, words } from '../harness.js';
import { range, replay, wekaRequest as request, wekaTrace } from './recordings.js';

isolateCaches();

const textOf = (turn) => turn.messages.flatMap(({ content }) => words(content));
const sharedWords = (one, other) => {
  const at = one.findIndex((word, place) => word !== other[place]);
  return at === -1 ? one.length : at;
};
const subAgent = (t, requests, more = {}) => ({ type: 'subagent', t, requests, ...more });

test('a tool loop grows one history of calls and results, with the recorded lengths', async () => {
  const { turns, waits, graph, plan } = await replay([
    wekaTrace([
      request(0, range(1, 4)),
      request(3, range(1, 6), { input_types: ['tool_result'], stop: 'end_turn', out: 9 }),
      request(4.25, range(1, 8), { input_types: ['text'], out: 0 }),
    ]),
  ]);
  const { messages } = turns[2];

  expect(messages.map(({ role, content }) => `${role} ${words(content).length}`).join()).toBe(
    'system 32,user 37,assistant 6,tool 26,assistant 9,user 23',
  );
  expect(messages[3].toolCallId).toBe(messages[2].toolCalls[0].id);
  expect(messages[4].toolCalls).toBeUndefined();
  expect(messages.slice(0, 4)).toEqual(turns[1].messages);
  expect(turns.map((turn) => turn.outputTokens)).toEqual([6, 9, 1]);
  expect(JSON.stringify(waits)).toBe('[[[],0],[[0],2000],[[1],250]]');
  expect(graph.answer).toBe(1);
  expect(plan.workload.predictedCachedShare).toBeCloseTo((69 + 101) / (69 + 101 + 133), 6);
});

test.each([
  [
    'sub-agents join at the first later request, or run in the background',
    [
      request(0, [1]),
      subAgent(2, [request(0, [7]), request(2, [7, 8])]),
      subAgent(2.5, [request(2.5, [9], { api_time: 60 })]),
      request(3.5, [1, 2]),
      request(8, [1, 2, 3]),
    ],
    '[[[],0],[[0],1000],[[0],1500],[[0],2500],[[1],1000],[[3,4],3000]]',
  ],
  [
    'a sub-agent marked at its end starts after the reply that launched it',
    [
      request(0, [1]),
      subAgent(31.5, [request(0, [7], { api_time: 30 })], { duration_ms: 30_000 }),
      request(33, [1, 2]),
    ],
    '[[[],0],[[0],500],[[0,1],1500]]',
  ],
  [
    'a shorter prefix is a compaction',
    [request(0, [1, 2, 3]), request(2, [1, 4]), request(4, [1, 4, 5])],
    '[[[],0],[[0],1000],[[1],1000]]',
  ],
  [
    'it is another agent if a later request returns to the longer prefix',
    [request(0, [1, 2, 3]), request(2, [1, 4], { api_time: 9 }), request(4, [1, 2, 3, 5])],
    '[[[],0],[[0],1000],[[0],3000]]',
  ],
  [
    'think_time stands in where no duration is recorded',
    [request(0, [1], { api_time: null }), request(9, [1, 2], { think_time: 2 })],
    '[[[],0],[[0],2000]]',
  ],
])('%s', async (_, requests, expected) => {
  expect(JSON.stringify((await replay([wekaTrace(requests)])).waits)).toBe(expected);
});

test('ids are shared between sessions only if global, and never with a recycled one', async () => {
  const opening = async (hash_id_scope) => {
    const trace = wekaTrace([request(0, range(1, 4))], { hash_id_scope });
    const [first, ...others] = (await replay([trace, trace], {}, 3)).turns.map(textOf);
    return others.map((text) => Math.floor(sharedWords(first, text) / 16));
  };
  expect(await opening('local')).toEqual([0, 0]);
  expect(await opening('global')).toEqual([4, 0]);
});

test('prompts have their lengths, and share exactly the blocks that their ids share', async () => {
  const edit = fc.tuple(fc.nat(), fc.nat(8), fc.nat(4), fc.nat(15), fc.nat(60), fc.boolean());
  const property = fc.asyncProperty(
    fc.array(edit, { minLength: 2, maxLength: 12 }),
    fc.constantFrom('local', 'global'),
    async (edits, hash_id_scope) => {
      const requests = [];
      for (const [at, [base, kept, added, tail, out, isResult]] of edits.entries()) {
        const start = requests[base % at]?.hash_ids.slice(0, kept) ?? [];
        const ids = [...start, ...range(at * 10 + 1, at * 10 + added)];
        const more = {
          in: ids.length * 16 + tail || 1,
          out,
          input_types: isResult ? ['tool_result'] : [],
        };
        requests.push(request(at * 2, ids, more));
      }
      const { turns } = await replay([wekaTrace(requests, { hash_id_scope })]);
      const texts = turns.map(textOf);

      for (const [at, { messages }] of turns.entries()) {
        const mayNeedQuestion = requests[at].in % 16 === 0 && messages.length > 1;
        expect(texts[at].length - requests[at].in).toBeOneOf([0, Number(mayNeedQuestion)]);
        expect(messages.at(-1).role).toMatch(/user|tool/);
        const answers = messages.slice(1).map((message) => message.toolCallId);
        expect([...answers, undefined]).toEqual(messages.map((it) => it.toolCalls?.[0].id));

        for (let other = 0; other < at; other++) {
          const blocks = sharedWords(requests[at].hash_ids, requests[other].hash_ids);
          const shared = sharedWords(texts[at], texts[other]);
          expect(shared).toBeGreaterThanOrEqual(blocks * 16);
          expect(shared).toBeLessThan((blocks + 2) * 16);
        }
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 25 });
});

test('flags choose the requests, and one that cannot apply is refused', async () => {
  const rows = [
    wekaTrace([request(0, range(1, 4)), subAgent(2, [request(0, [9])]), request(5, range(1, 9))]),
  ];
  expect((await replay(rows, { turns: 2 })).turns).toHaveLength(2);
  expect((await replay(rows, { contextLimit: 120, tooLong: 'drop' })).turns).toHaveLength(2);

  const prefixed = (await replay(rows, { prefixTokens: 40 })).turns.map(textOf);
  expect(sharedWords(prefixed[0], prefixed[1])).toBe(40);

  await expect(replay(rows, { history: 'live' })).rejects.toThrow('cannot change a WEKA trace');
  await expect(replay([wekaTrace([request(0, [1]), { t: 1, in: 'many' }])])).rejects.toThrow(
    'line 1: in request 2, "in" is "many"',
  );
});

test('a cut tool loop keeps its question, and each result its call', async () => {
  const loop = [6, 8, 10].map((blocks) =>
    request(blocks, range(1, blocks), { input_types: ['tool_result'] }),
  );
  const rows = [wekaTrace([request(0, range(1, 4)), subAgent(7, [request(0, [99])]), ...loop])];
  const { turns } = await replay(rows, { contextLimit: 125, tooLong: 'cut' });
  const { messages } = turns[4];

  expect(messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool']);
  expect(messages.slice(0, 2)).toEqual(turns[0].messages);
  expect(messages[3].toolCallId).toBe(messages[2].toolCalls[0].id);
});
