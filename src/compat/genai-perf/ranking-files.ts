/** GenAI-Perf ranks all of passages.jsonl for each row of queries.jsonl, in one folder. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { conflict } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { printable } from '../../io/text.js';
import type { RunOptions } from '../../options/parse.js';
import { readAllTexts, saveSamples } from '../vllm/samplers.js';

export async function rankingDataset(folder: string, notifier: Notifier): Promise<RunOptions> {
  const read = (name: string): Promise<string[]> => {
    const path = join(folder, name);
    if (existsSync(path)) return readAllTexts(path, notifier);
    throw conflict(
      `${printable(path)} is missing.`,
      'The folder needs queries.jsonl and passages.jsonl.',
    );
  };
  const [queries, documents] = [await read('queries.jsonl'), await read('passages.jsonl')];
  return saveSamples(queries.map((query) => ({ query, documents })));
}
