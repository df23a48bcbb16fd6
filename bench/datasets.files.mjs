/** Large synthetic datasets, the same each time. */
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { drawNormal, keyedRandom } from '../dist/src/core/random.js';
import { COMMON_WORDS } from '../dist/src/workload/synthetic/words.js';

const PROSE_CHARACTERS = 32e6;
const RARE_WORDS = 2e6;
const MARKS = [',', ',', '.', '.', '?', ':', '.\n\n', ')', '"', ' – é'];

/** Words by Zipf's law, with as long a tail of rare ones as real chat has: those cost the most to count. */
function prose(random, characters) {
  const count = COMMON_WORDS.length;
  const words = [];
  for (let length = 0; length < characters; ) {
    const rank = Math.floor(RARE_WORDS ** (random() ** 1.6));
    const stem = COMMON_WORDS[rank % count];
    const ending = rank < count ? '' : COMMON_WORDS[Math.floor(rank / count) % count];
    const mark = random() < 0.12 ? MARKS[Math.floor(random() * MARKS.length)] : '';
    words.push(stem + ending + mark);
    length += words.at(-1).length + 1;
  }
  return words.join(' ');
}

function writeParts(path, parts) {
  const fd = openSync(path, 'w');
  for (const part of parts) writeFileSync(fd, part);
  closeSync(fd);
}

function* shareGptParts(bytes) {
  const random = keyedRandom(1, 'sharegpt');
  const text = prose(random, Math.min(PROSE_CHARACTERS, bytes));
  const message = (from, median, spread) => {
    const length = Math.min(60_000, 10 + median * Math.exp(spread * drawNormal(random)));
    const start = Math.floor(random() * (text.length - length));
    return { from, value: text.slice(start, start + length).trim() };
  };

  for (let [id, written] = [0, 0]; written < bytes; id++) {
    const turns = 1 + Math.floor(-3 * Math.log(random()));
    const exchange = () => [message('human', 170, 1.4), message('gpt', 1100, 0.8)];
    const row = { id: `row-${id}`, conversations: Array.from({ length: turns }, exchange).flat() };
    const part = `${id === 0 ? '[' : ','}\n${JSON.stringify(row, null, 2)}`;
    written += Buffer.byteLength(part);
    yield part;
  }
  yield '\n]\n';
}

export function writeShareGpt(path, bytes) {
  writeParts(path, shareGptParts(bytes));
}

function* traceParts(rows, perSecond) {
  const random = keyedRandom(1, 'trace');
  let lines = ['TIMESTAMP,ContextTokens,GeneratedTokens'];
  let ms = Date.UTC(2024, 0, 1);
  for (let row = 1; row <= rows; row++) {
    ms -= (Math.log(random()) * 1000) / perSecond;
    const time = new Date(ms).toISOString().replace('T', ' ').slice(0, -1);
    lines.push(`${time},${16 + Math.floor(random() * 48)},1`);
    if (row % 10_000 > 0 && row < rows) continue;
    yield `${lines.join('\n')}\n`;
    lines = [];
  }
}

/** In Azure's format, with short requests so that a million of them pass quickly. */
export function writeTrace(path, rows, perSecond) {
  writeParts(path, traceParts(rows, perSecond));
}
