import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { encodeEntry, LogWriter, readLog } from '../../src/results/store/log-file.js';
import { scratch } from '../support/cli.js';

const VALUES = [{ a: 1 }, { b: [2 ** 40, -1.5, null], text: '日' }, { c: 'x'.repeat(20) }];
const ENTRIES = VALUES.map(encodeEntry);

async function readBack(bytes, path = join(scratch(), 'log')) {
  writeFileSync(path, bytes);
  const found = { values: [], damage: null };
  const onDamage = (damage) => {
    found.damage = damage;
  };
  for await (const value of readLog(path, onDamage)) found.values.push(value);
  return found;
}

test('recovers every whole entry, wherever the file was cut', async () => {
  const bytes = Buffer.concat(ENTRIES);
  const ends = ENTRIES.map((_, index) => Buffer.concat(ENTRIES.slice(0, index + 1)).length);
  const path = join(scratch(), 'log');

  for (let cut = 0; cut <= bytes.length; cut++) {
    expect(await readBack(bytes.subarray(0, cut), path), `cut at ${cut}`).toEqual({
      values: VALUES.slice(0, ends.filter((end) => end <= cut).length),
      damage: cut === 0 || ends.includes(cut) ? null : 'torn',
    });
  }
});

test('stops at an entry with a changed byte', async () => {
  const bytes = Buffer.concat(ENTRIES);
  bytes[ENTRIES[0].length + 12] ^= 1;
  expect(await readBack(bytes)).toEqual({ values: [VALUES[0]], damage: 'corrupt' });
});

test('reads entries larger than a read', async () => {
  const values = [{ text: 'x'.repeat(3_000_000) }, { a: 1 }];
  expect((await readBack(Buffer.concat(values.map(encodeEntry)))).values).toEqual(values);
});

test('records a write error, and does not throw', async () => {
  const writer = new LogWriter(join(scratch(), 'missing', 'log'));
  writer.append({ a: 1 });
  await writer.close();
  expect(writer.writeError).toMatch(/ENOENT/);
});
