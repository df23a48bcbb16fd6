import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseOutline } from '../../src/backends/outline.js';
import { replay } from './probe.js';

const documents = ['a b', 'c "d"', 'é'];
const inputs = documents.map((content) => ({ role: 'document', content }));
const ranked = [{ role: 'query', content: 'q' }, ...inputs];
const each = (make) => documents.map((_, index) => make(index));
const vector = Array(300).fill(-0.25);
const scores = (name) => each((index) => ({ index, [name]: 0.5 }));
const usage = { total_tokens: 9 };
const cohere = { model: 'm', query: 'q', documents };

const FORMS = [
  [
    'openai-embeddings',
    '/v1/embeddings',
    { model: 'm', input: documents },
    'data',
    each(() => ({ embedding: vector })),
  ],
  ['tei-embeddings', '/embed', { inputs: documents }, null, each(() => vector)],
  ['rerank', '/v2/rerank', cohere, 'results', scores('relevance_score')],
  ['rerank', '/v1/rerank', cohere, null, scores('score')],
  ['tei-rerank', '/rerank', { query: 'q', texts: documents }, null, scores('score')],
  ['rerank', '/v1/score', { model: 'm', text_1: 'q', text_2: documents }, 'data', scores('score')],
  [
    'rerank',
    '/v1/ranking',
    { model: 'm', query: { text: 'q' }, passages: documents.map((text) => ({ text })) },
    'rankings',
    scores('logit'),
  ],
];

test.each(FORMS)(
  '%s at %s sends a batch, and wants a result for each text',
  async (backend, route, body, field, results) => {
    const turn = { messages: backend.endsWith('rerank') ? ranked : inputs };
    const answer = (list) =>
      replay([JSON.stringify(field ? { [field]: list, usage } : list)], { backend, route, turn });

    const whole = await answer(results);
    expect(whole).toMatchObject({ outcome: 'succeeded', items: 3, inputTokens: field && 9 });
    expect(whole.request).toMatchObject({ url: route });
    expect(whole.request.body).toEqual(body);

    for (const wrong of [[], results.slice(1), [...results, results[0]]]) {
      expect((await answer(wrong)).failure.kind).toBe('wrong-count');
    }
    expect((await answer([...results.slice(1), {}])).failure.kind).toBe('bad-frame');
  },
);

test('with top_n, fewer results still stand for every document', async () => {
  const answer = (count) =>
    replay([JSON.stringify({ results: scores('relevance_score').slice(0, count) })], {
      backend: 'rerank',
      turn: { messages: ranked },
      extraBody: { top_n: 2 },
    });

  expect((await answer(2)).items).toBe(3);
  expect((await answer(1)).failure.message).toBe('The reply holds 1 result and should hold 2');
});

test('inputs in --extra-body are the ones that are counted', async () => {
  const data = each(() => ({ embedding: 'AAAA' }));
  const settings = { backend: 'openai-embeddings', extraBody: { input: documents } };
  expect((await replay([JSON.stringify({ data })], settings)).items).toBe(3);
});

test('a long error in a reply with status 200 keeps its message', async () => {
  const error = `No memory. ${'x'.repeat(900)}`;
  const { failure } = await replay([JSON.stringify({ error })], { backend: 'rerank' });
  expect(failure.message).toMatch(/^No memory/);
});

test('an outline has the shape of the whole reply, and a cut reply has none', () => {
  const shapeOf = (value) => {
    if (typeof value === 'string') return 'text';
    if (typeof value !== 'object' || value === null) return typeof value;
    const isVector = Array.isArray(value) && typeof value[0] === 'number';
    if (isVector && value.every((item) => typeof item === 'number')) return 'vector';
    return Object.entries(value).map(([name, item]) => [name, shapeOf(item)]);
  };
  const text = fc.constantFrom('\\', '"', '[1', ']', 'é').map((piece) => piece.repeat(601));
  const item = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    text,
    fc.constantFrom(vector, [...vector, [1], 'a]']),
  );

  const keepsShape = fc.property(
    fc.array(item),
    fc.constantFrom(0, 2),
    fc.nat(),
    (items, indent, cut) => {
      const bytes = Buffer.from(JSON.stringify({ items }, null, indent));
      expect(shapeOf(parseOutline(bytes))).toEqual(shapeOf(JSON.parse(bytes.toString())));
      expect(parseOutline(bytes.subarray(0, cut % bytes.length))).toBeUndefined();
    },
  );
  fc.assert(keepsShape, { seed: 1, numRuns: 200 });
});
