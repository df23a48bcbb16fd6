import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decoderFor } from '../../src/io/read-file.js';
import { shuffled } from '../../src/workload/dataset/shuffle.js';
import { LineSplitter, ValueSplitter } from '../../src/workload/dataset/splitters.js';
import { isolateCaches, jsonl, play, save } from './harness.js';
import { csv, SAMPLES, TABLES } from './samples.js';

isolateCaches();

const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

const TEXT_FORMS = {
  'a byte-order mark': (text) => `\ufeff${text}`,
  'UTF-16': utf16,
  'big-endian UTF-16': (text) => utf16(text).swap16(),
  'UTF-16 without a mark': (text) => Buffer.from(text, 'utf16le'),
  'Windows-1252': (text) =>
    Buffer.from(text.replaceAll('€', '\x80').replaceAll('’', '\x92'), 'latin1'),
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'blank lines around': (text) => `\n\n${text}\n \n`,
  'no last line break': (text) => text.trimEnd(),
  gzip: (text) => gzipSync(text),
  'gzipped UTF-16': (text) => gzipSync(utf16(text)),
};

const german = (cell) =>
  typeof cell === 'number'
    ? String(cell)
        .replace('.', ',')
        .replace(/^(\d)(\d{3})$/, '$1.$2')
    : cell.replace(/^(\d{4})-(\d\d)-(\d\d)(.*)\./, '$3.$2.$1$4,');

const TABLE_FORMS = {
  'semicolons and decimal commas': (rows) =>
    csv(
      rows.map((row) => row.map(german)),
      ';',
    ),
  tabs: (rows) => csv(rows, '\t'),
  'a sep line': (rows) => `sep=|\n${csv(rows, '|')}`,
  'a title': (rows) => csv([['Requests, by time', '', ''], [], ...rows]),
  'a title that is a name': (rows) => csv([['Prompts'], ...rows]),
  'empty rows': (rows) => csv(rows.flatMap((row) => [row, ['', '', '']])),
  'empty columns': (rows) => csv(rows.map((row) => ['', ...row, ''])),
  'other letter case': ([header, ...rows]) =>
    csv([header.map((it) => ` ${it.toUpperCase()} `), ...rows]),
  'other column order': (rows) => csv(rows.map((row) => row.toReversed())),
  'a repeated header': (rows) => csv([...rows.slice(0, 2), rows[0], ...rows.slice(2)]),
};

async function workloadOf(content) {
  const { turns, findings } = await play({ dataset: save('data', content), multiTurn: true }, 3);
  return { turns, findings };
}

describe.each(Object.keys(SAMPLES))('%s', (name) => {
  test('gives the same workload however it was saved', async () => {
    const clean = await workloadOf(SAMPLES[name]);
    expect(clean.findings).toEqual([]);
    for (const [form, resave] of Object.entries(TEXT_FORMS)) {
      expect(await workloadOf(resave(SAMPLES[name])), form).toEqual(clean);
    }
    for (const [form, resave] of Object.entries(name in TABLES ? TABLE_FORMS : {})) {
      expect(await workloadOf(resave(TABLES[name])), form).toEqual(clean);
    }
  });
});

const promptsOf = async (content, count) => {
  const { turns } = await play({ dataset: save('data', content), datasetOrder: 'file' }, count);
  return turns.map((turn) => turn.prompt);
};

test.each([
  ['UTF-8', 'utf8'],
  ['Windows-1252', 'latin1'],
])('reads %s whose only accent comes late, or at the end of a chunk', async (_, encoding) => {
  const start = '{"prompt":"';
  for (const offset of [2 ** 18 - 1, 2 ** 18, 600_000]) {
    const english = ' and the rest of the'.repeat(40_000).slice(1, offset - start.length + 1);
    const prompts = [`${english}é`, 'The end.'];
    const content = Buffer.from(jsonl(prompts.map((prompt) => ({ prompt }))), encoding);
    const ends = (await promptsOf(content, 2)).map((prompt) => prompt.slice(-20));
    expect(ends).toEqual(prompts.map((prompt) => prompt.slice(-20)));
  }
});

test('valid UTF-8 is never decoded as anything else', async () => {
  const english = fc.nat(50).map((count) => 'the rest of the thing and '.repeat(count));
  const other = fc.string({ unit: 'binary', maxLength: 4 });
  const check = async (before, middle, after) => {
    const bytes = Buffer.from(`a${before}${middle}${after}`);
    expect((await decoderFor(bytes)).decoder.write(bytes)).toBe(bytes.toString());
  };
  await fc.assert(fc.asyncProperty(english, other, english, check), { seed: 1, numRuns: 300 });
});

test.each(['mañana', 'José', 'Perché è così?'])('reads %s in Windows-1252', async (text) => {
  expect(await promptsOf(Buffer.from(`${text}\n`, 'latin1'), 1)).toEqual([text]);
});

test('refuses UTF-32 by name', async () => {
  const points = Uint32Array.from('\ufeffHello\n', (it) => it.codePointAt(0));
  await expect(promptsOf(Buffer.from(points.buffer), 1)).rejects.toThrow('UTF-32');
});

function splitAll(splitter, bytes, size) {
  const cuts = [];
  for (let at = 0; at < bytes.length; at += size)
    cuts.push(...splitter.push(bytes.subarray(at, at + size)));
  cuts.push(...splitter.end());
  for (const { offset, bytes: row } of cuts)
    expect(bytes.subarray(offset, offset + row.length)).toEqual(row);
  return cuts.map((cut) => cut.bytes.toString());
}

test('rows are the same wherever the file is cut into chunks', () => {
  const tricky = fc.string({ unit: fc.constantFrom('\\', '"', '}', ']', ',', '\n', 'é') });
  const row = fc.oneof(
    fc.record({ text: tricky }),
    fc.array(tricky),
    tricky,
    fc.jsonValue({ maxDepth: 2 }),
  );
  const check = (rows, size, indent) => {
    const lines = rows.map((it) => JSON.stringify(it));
    const list = Buffer.from(JSON.stringify(rows, null, indent));
    const values = splitAll(new ValueSplitter('a'), list, size).map((text) =>
      JSON.stringify(JSON.parse(text)),
    );
    expect(values).toEqual(lines);
    const text = Buffer.from(`${lines.join('\n')}`);
    expect(splitAll(new LineSplitter('a', text), text, size)).toEqual(lines);
  };
  const inputs = [fc.array(row, { minLength: 1 }), fc.integer({ min: 1, max: 9 }), fc.nat(2)];
  fc.assert(fc.property(...inputs, check), { seed: 1, numRuns: 300 });
});

test('a row without an end is refused at the limit', () => {
  const splitter = new ValueSplitter('a');
  splitter.push(Buffer.from('[\n{"text": "'));
  const chunk = Buffer.alloc(1024 * 1024, 'x');
  expect(() => Array.from({ length: 65 }, () => splitter.push(chunk))).toThrow(
    'the limit, on line 2',
  );
});

test('a shuffle holds each number once', () => {
  const check = (size, seed) => {
    const order = shuffled(size, seed, 'test');
    const numbers = Array.from({ length: size }, (_, place) => order(place));
    expect(numbers.sort((one, other) => one - other)).toEqual([...Array(size).keys()]);
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 300 }), fc.nat(), check), { seed: 1 });
});
