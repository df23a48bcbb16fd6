import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { event } from '../support/mock-server.js';
import { encoded, fileWith, replay, targetOf, turnOf } from './probe.js';

const template = (fields) =>
  fileWith('t.json', JSON.stringify({ body: { p: '{{prompt}}' }, text: 'text', ...fields }));
const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };
const queryOf = ({ path }) => new URL(path, 'http://host').searchParams;

describe('requests', () => {
  test.each([
    ['application/json', '{"p":"a","v":3.1}'],
    ['application/x-www-form-urlencoded', 'p=a&v=3.10'],
  ])('sends a query, a header and a body of %s as they were typed', async (type, body) => {
    const text = `query: {v: 3.10}\nheaders: {x-v: 007, content-type: ${type}}\nbody: {p: '{{prompt}}', v: 3.10}\ntext: text`;
    const target = targetOf('http://127.0.0.1', { backend: fileWith('t.yaml', text) });
    const request = (await loadBackend(target, NO_SECRETS)).encode(turnOf({ prompt: 'a' }));
    expect([queryOf(request).get('v'), request.headers['x-v'], request.body]).toEqual([
      '3.10',
      '007',
      body,
    ]);
  });

  test.each([
    ['a JSON field', {}, ({ body }) => JSON.parse(body).p],
    ['a list', { body: [['<{{prompt}}>']] }, ({ body }) => JSON.parse(body)[0][0].slice(1, -1)],
    [
      'JSON written as text',
      { body: '{"p": "{{prompt}}", "n": {{max_tokens}}}' },
      ({ body }) => JSON.parse(body).p,
    ],
    ['messages', { body: { m: '{{ messages }}' } }, ({ body }) => JSON.parse(body).m[0].content],
    ['a plain body', { body: '{{prompt}}' }, ({ body }) => body],
    ['a form', { headers: FORM }, ({ body }) => new URLSearchParams(body).get('p')],
    [
      'a form written as text',
      { headers: FORM, body: 'p={{prompt}}' },
      ({ body }) => new URLSearchParams(body).get('p'),
    ],
    [
      'the query',
      { path: '/g?a=1', query: { p: '{{prompt}}' } },
      (request) => queryOf(request).get('p'),
    ],
    ['a query in the path', { path: '/g?p={{prompt}}' }, (request) => queryOf(request).get('p')],
    ['the path', { path: '/g/{{prompt}}' }, ({ path }) => decodeURIComponent(path.split('/')[2])],
  ])('any prompt stays text in %s', async (_name, fields, promptIn) => {
    const backend = await loadBackend(
      targetOf('http://127.0.0.1', { backend: template(fields) }),
      NO_SECRETS,
    );
    const marks = fc.constantFrom(
      ...'"\'\\&=?#%+/{}\n\0é🙂',
      '{{model}}',
      '{{prompt}}',
      '$&',
      '$1',
    );
    const prompts = fc.string({ unit: fc.oneof(marks, fc.string({ unit: 'grapheme' })) });

    const survives = (prompt) => promptIn(backend.encode(turnOf({ prompt }))) === prompt;
    fc.assert(fc.property(prompts, survives), { seed: 4, numRuns: 60 });
  });

  test('keeps types, leaves out an empty model, and takes the extra body', async () => {
    const body = {
      p: '{{prompt}}',
      model: '{{model}}',
      n: '{{max_tokens}}',
      s: '{{stream}}',
      fixed: null,
    };
    const backend = template({
      body,
      headers: { 'X-Limit': 'at most {{max_tokens}}' },
      method: 'put',
      path: 'a b',
    });
    const request = await encoded({
      backend,
      stream: false,
      turn: { model: '', prompt: 'a' },
      extraBody: { top_p: 1 },
    });

    expect(request.json).toEqual({ p: 'a', n: 3, s: false, fixed: null, top_p: 1 });
    expect(request).toMatchObject({
      method: 'PUT',
      path: '/a%20b',
      headers: { 'x-limit': 'at most 3' },
    });
  });

  test('keeps a header or a query field named like a property of Object', async () => {
    const named = { constructor: 'a', prototype: 'b' };
    const request = await encoded({ backend: template({ headers: named, query: named }) });
    expect(request).toMatchObject({ headers: named, path: '?constructor=a&prototype=b' });
  });

  test('without a path, goes to the URL as it was given', async () => {
    const { request } = await replay(['{"text":"a"}'], {
      backend: template({}),
      route: '/my/predict',
    });
    expect(request.url).toBe('/my/predict');
  });
});

describe('replies', () => {
  const lines = (...texts) => texts.map((text) => `${JSON.stringify({ text })}\n`);
  const ndjson = { framing: 'ndjson' };

  test.each([
    ['a JSONPath', { text: '$.a[0]["b"]' }, ['{"a":[{"b":"xy"}]}']],
    ['a list at the root', { text: '0.b' }, ['[{"b":"xy"}]']],
    ['a bare JSON string', { text: '$' }, ['"xy"']],
    ['a list of texts', {}, ['{"text":["xy"],"error":null}']],
    ['the second of two paths', { text: ['a', 'b'] }, ['{"b":"xy","error":[]}']],
    ['cumulative text', { ...ndjson, cumulative: true }, lines('x', 'xy')],
    [
      'cumulative text after the prompt',
      { ...ndjson, cumulative: true, echoes_prompt: true },
      lines('abx', 'abxy'),
    ],
    ['pieces after the prompt', { ...ndjson, echoes_prompt: true }, lines('a', 'bx', 'y')],
    [
      'a last flag',
      { ...ndjson, finish_reason: 'end' },
      ['{"text":"xy","end":false}\n', '{"end":true}\n'],
    ],
    ['plain text', { framing: 'text', text: null }, ['x', 'y']],
    ['plain events', { framing: 'sse', text: null }, ['data: x\n\ndata: y\n\ndata: [DONE]\n\n']],
    [
      'a named last event',
      { framing: 'sse', done: 'end' },
      [event({ text: 'xy' }), 'event: end\ndata: bye\n\n'],
    ],
    [
      'a marker that YAML took for a list',
      { framing: 'sse', done: ['DONE'] },
      [event({ text: 'xy' }), 'data: [DONE]\n\n'],
    ],
  ])('reads %s', async (_name, fields, pieces) => {
    const result = await replay(pieces, { backend: template(fields), turn: { prompt: 'ab' } });
    expect(result).toMatchObject({ failure: null, text: 'xy' });
  });

  test('says where it looked for the text', async () => {
    const { failure } = await replay(['{"output":"a"}'], { backend: template({ text: 'a.0' }) });
    expect(failure.message).toMatch(/Expected text at "a\.0".*\{"output":"a"\}/);
  });
});

describe('refusals', () => {
  test.each([
    [{ heders: {} }, 'heders is not a known key.\nTry headers'],
    [{ format: 2, novelty: 1 }, 'is in format 2'],
    [{ framing: 'see' }, 'Try sse'],
    [{ method: 'DELETE' }, 'method cannot be "DELETE"'],
    [{ body: { p: '{{promt}}' } }, 'Try prompt'],
    [{ body: { p: 'hello' } }, 'never sends the prompt'],
    [{ headers: { 'x-p': '{{prompt}}' } }, 'puts the prompt in a header'],
    [{ headers: { 'x-a': 'one\ntwo' } }, 'one line of ASCII text'],
    [{ query: 'a=1' }, 'query needs "name: value" lines'],
    [{ path: 'http://host/generate' }, 'The host goes in --url'],
    [{ method: 'GET' }, 'GET cannot carry'],
    [{ text: null }, 'does not say where the text of a reply is'],
    [{ text: '{{text}}' }, 'text needs a path in the reply'],
    [{ framing: 'text' }, '"text" cannot be found'],
    [{ done: 'END' }, 'has "done"'],
    [{ cumulative: 'often' }, 'true or false'],
    [{ body: '{"p": {{prompt}}}' }, 'not valid JSON once it is filled in'],
  ])('%j', async (fields, words) => {
    const refusal = { code: 'bad-template', message: expect.stringContaining(words) };
    await expect(encoded({ backend: template(fields) })).rejects.toMatchObject(refusal);
  });

  test.each([
    ['', 'is empty'],
    ['- a\n', 'holds no keys'],
    ['text: text\nbody:\n  p: {{prompt}}\n', "Write '{{prompt}}'"],
  ])('the YAML %j', async (content, words) => {
    await expect(encoded({ backend: fileWith('t.yaml', content) })).rejects.toThrow(words);
  });

  test('an extra body for a template with a plain-text body', async () => {
    const fields = { backend: template({ body: '{{prompt}}' }), extraBody: { a: 1 } };
    await expect(encoded(fields)).rejects.toThrow('--extra-body cannot be added');
  });
});
