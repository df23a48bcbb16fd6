import { expect, test } from 'vitest';
import { encoded, fileWith, replay } from './probe.js';

const PARTS = `framing: 'text', encode: () => ({ path: '/' }), decode() {}`;
const moduleWith = (source, name = 'backend.mjs') => fileWith(name, source);

test('a factory gets the options, an instance keeps its `this`, and the extra body is added', async () => {
  const backend = moduleWith(`
    class Mine {
      framing = 'json';
      constructor(options) { this.options = options; }
      authorize(key) { return { 'X-Key': key }; }
      encode() { return { path: '/mine', body: JSON.stringify(this.options) }; }
      decode(frame, reply) { reply.text(this.framing + frame); }
    }
    export default async (options) => new Mine(options);`);
  const result = await replay(['!'], {
    backend,
    stream: false,
    extraBody: { a: 1 },
    secrets: { options: { apiKey: 'CANARY' } },
  });

  expect(result).toMatchObject({ failure: null, text: 'json!' });
  expect(result.request.body).toEqual({ stream: false, ignoreEos: true, a: 1 });
  expect(result.request.headers['x-key']).toBe('CANARY');
  expect(result.request.headers.authorization).toBeUndefined();
});

test('an error in decode fails that request alone', async () => {
  const backend = moduleWith(`export default { ${PARTS}, decode() { throw new Error('oops'); } };`);
  const { failure } = await replay(['a'], { backend });
  expect(failure).toEqual({ kind: 'bad-frame', message: expect.stringContaining('oops') });
});

test.each([
  ['export default {', 'could not be loaded'],
  [`throw new Error('no licence');`, 'no licence'],
  ['export default 5;', 'needs a "framing"'],
  [`export default { ${PARTS}, decode: null };`, 'has no function "decode"'],
  [`export default { ${PARTS}, async decode() {} };`, 'must not make "decode" async'],
  [`export default { ${PARTS}, encode() { throw new Error('oops'); } };`, 'oops'],
  [`export default { ${PARTS}, encode() {} };`, 'must return a "path"'],
  [`export default { ${PARTS}, encode: () => ({ path: '/', body: {} }) };`, 'JSON.stringify'],
])('explains %s', async (source, words) => {
  const refusal = { code: 'bad-backend-module', message: expect.stringContaining(words) };
  await expect(encoded({ backend: moduleWith(source) })).rejects.toMatchObject(refusal);
});

test('refuses an extra body when the module sends no JSON object', async () => {
  const backend = moduleWith(`export default { ${PARTS} };`);
  await expect(encoded({ backend, extraBody: { a: 1 } })).rejects.toThrow('--extra-body');
});
