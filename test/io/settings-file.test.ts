import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSettings, readSettingsFile } from '../../src/io/settings-file.js';
import { scratch } from '../support/cli.js';

function saved(content) {
  const path = join(scratch(), 'settings');
  writeFileSync(path, content);
  return path;
}

const read = (content) => readSettingsFile(saved(content), 'config file');
const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');

const SETTINGS = { rate: 2.5, model: ['café'], note: 'a “b” c' };
const YAML = '# A comment: “quoted”\nrate: 2.5\nmodel:\n  - café\nnote: "a “b” c"\n';

test.each([YAML, JSON.stringify(SETTINGS, null, '\t')])(
  'reads %j however it was saved',
  async (text) => {
    const utf16 = Buffer.from(`\ufeff${text}`, 'utf16le');
    const windows = Buffer.from(text.replaceAll('“', '\x93').replaceAll('”', '\x94'), 'latin1');
    const endings = ['\r\n', '\r'].map((ending) => text.replaceAll('\n', ending));
    for (const content of [
      text,
      `\ufeff${text}`,
      utf16,
      Buffer.from(utf16).swap16(),
      windows,
      ...endings,
    ]) {
      expect(await read(content)).toEqual(SETTINGS);
    }
  },
);

test.each([
  ['rate: 1\nrate: 2\n', 'line 2'],
  ['{"rate": 1,\n"rate": 2}', 'line 2'],
  ['model:\n\t- a\n', 'line 2'],
  ['rate: 1\napi-key: "CANARY\n', 'line 3'],
  ['rate: 1\napi-key: *CANARY\n', 'alias'],
  ['rate: 1\nmodel: “CANARY”\n', 'curly quote on line 2'],
  ['rate:\u00a01\n', 'no-break space on line 1'],
  ['a: 1\n---\nb: 2\n', 'second document'],
  ['\0\0\0\0', 'not text'],
  ['1: a\n"1": CANARY\n', 'second time on line 2'],
  ['a: 1\nb: &b {c: [*b]}\n', 'contains it on line 2'],
  ['a: &a\n  <<: *a\n', 'contains it on line 2'],
  ['a: 1\napi-key: !secret CANARY\n', 'line 2'],
  ['body: {seed: 18446744073709551615}', 'exactly, under body.seed'],
  ['body: {top_p:0.5}', 'key without a value on line 1'],
  ['body: {top_p: 0,5}', 'key without a value on line 1'],
  ['{"body": {\n// CANARY\n"a": 1}}', 'comment on line 2'],
  ['{"model": 1 /* CANARY */}', 'comment on line 1'],
  ['// CANARY\n{\n"rate": 1\n}', 'comment'],
  ['```yaml\nrate: 1\n```\n', 'Markdown fence'],
  ['body: [.inf]', 'exactly, under body.0'],
])('refuses %j without showing its values', async (content, words) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error.message).toContain(words);
  expect(error.message).not.toContain('CANARY');
});

test.each([
  ['keys', lines(50_001, (index) => `k${index}:`), 'limit of 50,000 values'],
  ['aliases', lines(1001, (index) => `- [&a${index} 1, *a${index}]`), 'limit of 1,000 aliases'],
  ['levels', `${'['.repeat(101)}${']'.repeat(101)}`, '100 levels'],
  ['levels for the parser', `${'['.repeat(20_000)}${']'.repeat(20_000)}`, '100 levels'],
  [
    'expansions',
    `- &a0 [1]\n${lines(30, (index) => `- &a${index + 1} [*a${index}, *a${index}]`)}`,
    'cannot be expanded',
  ],
])('refuses too many %s', (_, content, words) => expect(read(content)).rejects.toThrow(words));

test('keeps any plain word as typed where text is wanted, through aliases and as a key', async () => {
  const word = fc.stringMatching(/^[+-]?(0x|0o)?\d{1,22}(\.\d{0,3})?(e\d)?$|^(True|FALSE|\.inf)$/);
  const words = [...new Set(fc.sample(word, { seed: 1, numRuns: 300 }))];
  const line = (index) =>
    `- {text: &a${index} ${words[index]}, alias: *a${index}, ${words[index]}: 1}`;
  const file = await readSettings(saved(lines(words.length, line)), 'config file');

  const found = file
    .asTyped(() => true)
    .map(({ text, alias, ...rest }) => [text, alias, ...Object.keys(rest)].map(String));
  expect(found).toEqual(words.map((typed) => [typed, typed, typed]));
});

test('names a file that is missing, a folder or too large', async () => {
  await expect(readSettingsFile(join(scratch(), 'x'), 'config file')).rejects.toThrow(
    'does not exist',
  );
  await expect(readSettingsFile(scratch(), 'config file')).rejects.toThrow('is a folder');
  await expect(read('#'.repeat(2 ** 20 + 1))).rejects.toThrow('1 MiB');
});
