import { expect, test } from 'vitest';
import { runJson } from '../support/cli.js';
import { mockServer, sendJson } from '../support/mock-server.js';
import { encoded, fileWith, replay } from './probe.js';

const template = (fields) => fileWith('template.json', JSON.stringify(fields));
const image = (base64) => ({ kind: 'image', url: `data:image/png;base64,${base64}` });
const showing = (...media) => ({ messages: [{ role: 'user', content: 'see', media }] });

test('a template sends media as addresses or in base64, and never drops an item', async () => {
  const all = template({ body: { urls: '{{images}}', raw: '{{images_base64}}' }, text: 'text' });
  const one = template({ body: { raw: '{{image_base64}}' }, text: 'text' });
  const turn = showing(image('AAAA'), image('BBBB'));

  expect((await encoded({ backend: all, turn })).json).toEqual({
    urls: [image('AAAA').url, image('BBBB').url],
    raw: ['AAAA', 'BBBB'],
  });
  expect((await encoded({ backend: one, turn: showing(image('AAAA')) })).json.raw).toBe('AAAA');
  await expect(encoded({ backend: one, turn })).rejects.toThrow('a place for one image');
});

test('a template ranks a batch, and counts even bare scores', async () => {
  const backend = template({ body: { q: '{{query}}', d: '{{documents}}' }, results: 'scores' });
  const documents = Array(200).fill({ role: 'document', content: 'text' });
  const turn = { messages: [{ role: 'query', content: 'why' }, ...documents] };
  const answer = (count) =>
    replay([JSON.stringify({ scores: Array(count).fill(0.125) })], { backend, turn });

  const whole = await answer(200);
  expect(whole.items).toBe(200);
  expect(whole.request.body).toEqual({ q: 'why', d: Array(200).fill('text') });
  expect((await answer(199)).failure.kind).toBe('wrong-count');
});

test.each([
  ['\u0000\u0001 audio', 'succeeded'],
  ['{"label":"spam"}', 'succeeded'],
  ['{"error":"no"}', 'failed'],
  ['', 'failed'],
])('with generates: false, the reply %j has %s', async (body, outcome) => {
  const backend = template({ body: { text: '{{prompt}}' }, generates: false });
  expect((await replay([body], { backend })).outcome).toBe(outcome);
});

test.each([
  [{ body: { texts: '{{inputs}}' } }, 'where the list of results is'],
  [{ body: { texts: '{{documents}}' }, results: '$' }, 'neither for embeddings nor for rerank'],
  [{ body: { text: '{{prompt}}' }, generates: false, framing: 'sse' }, 'read in one piece'],
])('the template %j is refused', async (fields, message) => {
  await expect(encoded({ backend: template(fields) })).rejects.toThrow(message);
});

test("a template sends a row's columns with their types, in probes and the warm-up too", async () => {
  const rows = [
    { claim: 'a {{prompt}}', 'Top K': 3, evidence: 'b "c"' },
    { claim: 'd', 'Top K': 4, evidence: 'e' },
  ];
  const dataset = fileWith('rows.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'));
  const body = { text: '{{row.claim}} / {{row.evidence}}', k: '{{ row.Top K }}' };
  const server = await mockServer(
    (request, response) => sendJson(response, typeof request.body.k === 'number' ? 200 : 422, {}),
    { models: [] },
  );

  const { summary } = await runJson([
    ...['--url', server.url, '--backend', template({ body, generates: false })],
    ...['--dataset', dataset, '--dataset-order', 'file', '--requests', 2],
    ...['--max-concurrency', 1, '--warmup', '50ms'],
  ]);

  expect(summary).toMatchObject({ generates_text: false, requests: { succeeded: 2 } });
  expect(summary.verdict.findings.map(({ code }) => code)).not.toContain('input-not-sent');
  expect(server.requests.every((request) => typeof request.body.k === 'number')).toBe(true);
  expect(server.requests.slice(-2).map((request) => request.body)).toEqual([
    { text: 'a {{prompt}} / b "c"', k: 3 },
    { text: 'd / e', k: 4 },
  ]);
});

test('a module with a task gets a batch even for a probe', async () => {
  const source = `export default { framing: 'json', task: 'rerank', decode() {},
    encode: (turn) => ({ path: '/', body: JSON.stringify(turn.messages) }) };`;
  const { json } = await encoded({
    backend: fileWith('rank.mjs', source),
    turn: { prompt: 'a b c' },
  });

  expect(json).toEqual([
    { role: 'query', content: 'a' },
    { role: 'document', content: 'b c' },
  ]);
});
