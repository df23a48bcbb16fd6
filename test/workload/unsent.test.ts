import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rowReader } from '../../src/workload/dataset/row-reader.js';
import { isolateCaches, jsonl, play, prepare, save } from './harness.js';
import { SAMPLES } from './samples.js';

isolateCaches();

const user = { role: 'user', content: 'a' };
const chat = (...rest) => ({ messages: [user, ...rest] });
const calls = [{ function: { name: 'f' } }];
const reply = (content, rest) => ({ role: 'assistant', content, ...rest });
const sixteen = [...'abcdefghijklmnop'];

test.each([
  [{ ...chat(), tools: [{ type: 'web_search' }] }, '"tools[type=web_search]" in 2 rows: not sent'],
  [{ ...chat(), tools: [{ name: 'f', cache_control: 'a' }] }, '"tools[].cache_control" in 2 rows'],
  [{ ...chat(), tools: calls, tool_choice: 'auto' }, '"tool_choice" in 2 rows: not sent'],
  [
    chat(reply('b', { tool_calls: calls }), user),
    '"messages[].tool_calls" in 2 rows: sent as plain',
  ],
  [chat(reply('b', { tool_calls: [{ id: 'x' }] })), 'tool_calls" in 2 rows: not sent as a tool'],
  [chat(reply('', { tool_calls: [{ name: 'f', arguments: '{' }] })), 'sent as {"input": …}'],
  [chat({ role: 'tool', content: 'b' }), '"messages[].role=tool" in 2 rows: sent as plain'],
  [
    chat(reply([{ type: 'reasoning', value: 'b' }])),
    'content[type=reasoning]" in 2 rows: not sent',
  ],
  [chat(reply([{ text: 'b', cache_control: { a: 1 } }])), 'content[].cache_control" in 2 rows'],
  [chat({ ...user, name: 'x' }, { ...user, name: 'y' }), '"messages[].name" in 2 rows'],
  [chat({ role: 'system', content: 'b' }), '"messages[].role=system" in 2 rows: left out'],
  [{ messages: [reply('b'), user] }, '"messages[].role=assistant" in 2 rows: left out'],
  [{ body: { input: sixteen } }, '"body.input" in 2 rows: a batch of inputs, sent joined'],
  [{ input: sixteen }, '"input" in 2 rows: a list, read as turns'],
  [{ body: { ...chat(), prompt: 'b' } }, '"body.prompt" in 2 rows: not sent'],
  [{ body: chat(), headers: { a: 'b' } }, '"headers" in 2 rows: not sent'],
  [{ instruction: 'a', context: 'b' }, '"context" in 2 rows: not sent (--dataset-column'],
  [{ text: 'a', image: 'a cat' }, '"image" in 2 rows: not sent: media must be'],
  [{ text: 'a', session_id: 's' }, '"session_id" in 2 rows: not used'],
  [
    { turns: [{ role: 'user', content: 'a', delay: 5 }] },
    '"turns[].delay" in 2 rows: not waited for (--think-time',
  ],
  [
    { turns: [{ role: 'user', content: 'a', output_length: 5 }] },
    'output_length" in 2 rows: not used (--output',
  ],
  [{ input_length: 5, extra: { n: 2 } }, '"extra" in 2 rows: not sent'],
])('what is not sent of %j is counted and named once', async (row, words) => {
  const { findings } = await prepare({ dataset: save('a', jsonl([row, { text: 'b' }, row])) });
  expect(findings).toEqual([{ code: 'input-not-sent', message: expect.stringContaining(words) }]);
});

test("a wrapper's fields and a table's unnamed columns are named too", async () => {
  const named = async (name, content) =>
    (await prepare({ dataset: save(name, content) })).findings[0].message;
  expect(await named('a', '{"system":"s","data":["a","b"]}')).toContain('"system" in 2 rows');
  expect(await named('a.csv', ',prompt,\n0,a,b\n')).toContain('a.csv: "column 3" in 1 row');
});

test("a body's tools and system parts are sent, and a rounded number is named", async () => {
  const body = { system: [{ type: 'text', text: 's' }], ...chat(), tools: calls, seed: 0 };
  const content = jsonl([{ body }]).replace('"seed":0', '"seed":9007199254740993');
  const { turns, findings } = await play({ dataset: save('a', content) }, 1);
  expect(turns[0]).toMatchObject({ body: { tools: calls, seed: 2 ** 53 } });
  expect(turns[0].prompt).toMatch(/s\na$/);
  expect(findings[0].message).toMatch(/^Dataset a: "body.seed" in 1 row: sent rounded[^"]*$/);
});

test('labels, empty fields and later turns are no cause for a warning', async () => {
  const empty = jsonl([{ text: 'a', tools: [], image: null, context: '' }]);
  expect((await prepare({ dataset: save('a', empty) })).findings).toEqual([]);

  const { notes, findings } = await prepare({ dataset: save('a', SAMPLES['sharegpt.json']) });
  expect(findings).toEqual([]);
  expect(notes).toContain('Fields that are not sent: "id" in 3 rows.');
  expect(notes.join()).toContain('first turn of 2 conversations is sent; --multi-turn');
});

test('rows that each have their own field names give a short finding', async () => {
  const rows = Array.from({ length: 500 }, (_, at) => ({ text: 'a', [`field ${at}`]: 1 }));
  const { findings } = await prepare({ dataset: save('a', jsonl(rows)) });
  expect(findings[0].message).toContain('"field 11" in 1 row and others: not sent');
});

test('any field that is added to a row, a body, a message or a part is sent or named', () => {
  const name = fc.oneof(
    fc.constantFrom('system', 'instructions', 'input', 'text', 'value', 'tool_calls', 'params'),
    fc.stringMatching(/^x[a-z_]{0,8}$/),
  );
  const shapes = [
    (extra) => ({ ...extra, prompt: 'a' }),
    (extra) => ({ ...extra, ...chat() }),
    (extra) => ({ ...extra, body: chat() }),
    (extra) => ({ body: { ...extra, ...chat() } }),
    (extra) => chat(reply('b', extra)),
    (extra) => chat({ ...extra, human: 'b' }),
    (extra) => chat(reply([{ ...extra, text: 'b' }])),
  ];
  const check = (field, shape, value) => {
    // As the prompt, an object makes a bad row, which is reported as such.
    fc.pre(!(value.inner && ['input', 'text'].includes(field)));
    const row = rowReader({ column: null, decimalMark: '.' })(shape({ [field]: value }));
    const isSent = JSON.stringify([row.messages, row.body]).includes('PLANTED');
    const isReplaced = !JSON.stringify(shape({ [field]: value })).includes('PLANTED');
    expect(isSent || isReplaced || row.unsent.some((it) => it.name.endsWith(field))).toBe(true);
  };
  const value = fc.constantFrom('PLANTED', ['PLANTED'], { inner: 'PLANTED' });
  fc.assert(fc.property(name, fc.constantFrom(...shapes), value, check), { seed: 1, numRuns: 500 });
});
