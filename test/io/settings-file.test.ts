import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readSettingsFile } from '../../src/io/settings-file.js';
import { scratch } from '../support/cli.js';

function read(content) {
  const path = join(scratch(), 'settings');
  writeFileSync(path, content);
  return readSettingsFile(path, 'config file');
}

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
])('refuses %j without showing its values', async (content, words) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error.message).toContain(words);
  expect(error.message).not.toContain('CANARY');
});

test('names a file that is missing, a folder or too large', async () => {
  await expect(readSettingsFile(join(scratch(), 'x'), 'config file')).rejects.toThrow(
    'does not exist',
  );
  await expect(readSettingsFile(scratch(), 'config file')).rejects.toThrow('is a folder');
  await expect(read('#'.repeat(2 ** 20 + 1))).rejects.toThrow('1 MiB');
});
