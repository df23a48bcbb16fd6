import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import iconv from 'iconv-lite';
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
  return { turns, findings: findings.filter(({ code }) => code !== 'encoding-uncertain') };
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

const readAs = async (name, content, options = {}) => {
  const dataset = save(name, content);
  const { turns, findings } = await play({ dataset, datasetOrder: 'file', ...options }, 3);
  const warnings = findings.map(({ code, message }) => `${code}: ${message}`).join('\n');
  return { prompts: turns.map((turn) => turn.prompt), warnings };
};

test.each([
  ['shift_jis', ['東京の天気を教えて', '表の内容を要約して', 'ありがとう']],
  ['windows-1251', ['Какая погода в Москве?', 'Переведи это', 'Спасибо']],
  ['gbk', ['今天天气怎么样', '请总结这篇文章', '谢谢']],
  ['utf-32le', ['Where is the café?', 'Why?', 'Thanks']],
])('%s is read when it is named, and never garbled in silence', async (encoding, prompts) => {
  const content = iconv.encode(csv([['prompt'], ...prompts.map((it) => [it])]), encoding);
  const named = await readAs('a.csv', content, { datasetEncoding: encoding });
  expect(named).toEqual({ prompts, warnings: '' });

  const guessed = await readAs('a.csv', content).then((it) => it.warnings, String);
  expect(guessed).toMatch(/(read as \S+|UTF-32).*--dataset-encoding/is);
});

test('bytes that are invalid in the encoding are reported, wherever they come', async () => {
  const text = Buffer.from(`café ${'and the rest of it '.repeat(20_000)}\n`);
  const mixed = Buffer.concat([text, Buffer.from('mañana\n', 'latin1')]);
  const invalid =
    /encoding-uncertain.*utf-8, in which some of its bytes are invalid: ".*ma\ufffdana/i;
  expect((await readAs('a.txt', mixed)).warnings).toMatch(invalid);
  const asCorpus = { inputTokens: 20, datasetEncoding: 'utf-8' };
  expect((await readAs('a.txt', mixed.subarray(-99), asCorpus)).warnings).toMatch(invalid);

  expect((await readAs('a.txt', '\ufeffA real \ufffd is text\n')).warnings).toBe('');
  await expect(readAs('a.txt', 'a', { datasetEncoding: 'klingon' })).rejects.toThrow('klingon');
});

test.each([
  ['sentences', 'What is it?\nWhy so?\nHow\n', ['What is it?', 'Why so?', 'How']],
  ['bare commas', 'Hi, who is it?\nWhy\nGo on, do\n', ['Hi, who is it?', 'Why', 'Go on, do']],
  ['quotes', '"Hi, you"\n"two\nlines"\n"a ""b"""\n', ['Hi, you', 'two\nlines', 'a "b"']],
  ['a column of numbers', '1,apple pie\n2,plum\n3,fig\n', ['apple pie', 'plum', 'fig']],
  ['a comment and padding', '# Notes\n1,pear,\n2,plum,\n3,fig,\n', ['pear', 'plum', 'fig']],
  ['a long first row', `${'a'.repeat(99)};1\nplum;2\nfig;3\n`, ['a'.repeat(99), 'plum', 'fig']],
])('a table with no header keeps its first row: %s', async (_, content, prompts) => {
  expect((await readAs('a.csv', content)).prompts).toEqual(prompts);
});

test('a line that may be a header or a row is named', async () => {
  const lone = 'Hello\nWhat is it?\nWhy?\n';
  expect((await readAs('a.csv', lone)).warnings).toMatch(/header-uncertain.*line 1, "Hello"/);
  expect((await readAs('a.csv', lone, { datasetColumn: 'hello' })).warnings).toBe('');
  expect((await readAs('a.csv', 'sep=,\nprompt\nWhy?\n')).warnings).toBe('');
  const padded = await readAs('a.csv', 'id,ask,\n1,a,\n2,b,\n3,c,\n');
  expect(padded).toEqual({ prompts: ['a', 'b', 'c'], warnings: '' });
  const late = await readAs('a.csv', 'What is it?\nQuestion\nWhy?\n');
  expect(late.warnings).toMatch(/line 2, "Question".*from "What is it\?", are not sent/);

  const pairs = 'Who is it?,Me.\nWhy?,So.\nHow?,Thus.\n';
  await expect(readAs('a.csv', pairs)).rejects.toThrow(/column 1, column 2.*--dataset-column/s);
  const chosen = await readAs('a.csv', pairs, { datasetColumn: 'column 1' });
  expect(chosen.prompts).toEqual(['Who is it?', 'Why?', 'How?']);
});

test.each([
  'id,prompt\n1,fine\n2,"open\n3,lost\n4,"closes, it"\n',
  'prompt\r\nfine\r\n"open\r\nlost\r\nsay "hi" now\r\n',
  'prompt\nfine\n"say "hi"\nand go"\n',
])('a quote that joins or splits rows is refused with its line: %j', async (content) => {
  await expect(readAs('a.csv', content)).rejects.toThrow('never closed, on line 3');
});

test('any cell that is quoted by the rules is read, and so is a harmless stray quote', async () => {
  const cell = fc.string({ unit: fc.constantFrom('"', ',', '\n', 'é', 'a'), maxLength: 8 });
  const check = async (cells) => {
    const prompts = cells.map((text) => `${text}z`.trim());
    const content = csv([['id', 'prompt'], ...prompts.map((text, at) => [at, text])]);
    expect((await readAs('a.csv', content)).prompts).toEqual(prompts);
  };
  await fc.assert(fc.asyncProperty(fc.tuple(cell, cell, cell), check), { seed: 1, numRuns: 40 });

  const stray = ['"Hi" he said', 'a 5" disk', 'fine'];
  expect((await readAs('a.csv', `prompt\n${stray.join('\n')}`)).prompts).toEqual(stray);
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
