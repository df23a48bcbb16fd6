/** Prompts that only another tool's rule can pick are saved as a dataset of loadgen's. */

import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { errorMessage, userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { counted, printable } from '../../io/text.js';
import { writeAtomically } from '../../io/write-file.js';
import type { RunOptions } from '../../options/parse.js';
import { cacheFolders, digestOf } from '../../workload/cache-file.js';
import { BadRows } from '../../workload/dataset/bad-rows.js';
import { openDatasetFile } from '../../workload/dataset/bytes.js';
import { detectContainer, openTable } from '../../workload/dataset/container.js';
import { BadRow } from '../../workload/dataset/table.js';

export interface PromptSample {
  readonly prompt: string;
  readonly output_tokens: number;
}

/** What `read` makes of a file's rows, until there are `most`. It throws `BadRow` to skip one. */
export async function gatherRows<Item>(
  path: string,
  most: number,
  read: (value: unknown) => readonly Item[],
  notifier: Notifier,
): Promise<Item[]> {
  const file = await openDatasetFile(path);
  const container = await detectContainer(file, null);
  const bad = new BadRows(path, container);
  const items: Item[] = [];
  let good = 0;

  for await (const batch of (await openTable(file, container, null)).batches) {
    for (const { line, value } of batch) {
      if (items.length >= most) break;
      try {
        if (value instanceof BadRow) throw value;
        items.push(...read(value));
        good++;
      } catch (error) {
        bad.add(error, line);
      }
    }
    if (items.length >= most) break;
  }

  if (good === 0 || bad.count > good) throw bad.refusal(good);
  if (bad.count > 0) {
    const message = `Left out ${counted(bad.count, 'bad row')}: ${bad.examples().join('; ')}`;
    notifier.warn({ code: 'bad-rows', message });
  }
  return items.slice(0, most);
}

/** The file is named by its content, so a printed command goes on meaning the same prompts. */
export async function saveSamples(samples: readonly PromptSample[]): Promise<RunOptions> {
  const content = samples.map((sample) => `${JSON.stringify(sample)}\n`).join('');
  let failure: unknown;
  for (const folder of cacheFolders()) {
    try {
      const dataset = join(folder, `sample-${digestOf(content).slice(0, 16)}.jsonl`);
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writeAtomically(dataset, content);
      return { dataset, datasetOrder: 'file' };
    } catch (error) {
      failure ??= error;
    }
  }
  throw userError('cache-unwritable', {
    problem: 'There is no folder with room for the sampled prompts.',
    evidence: printable(errorMessage(failure)),
    fix: 'Set LOADGEN_CACHE to a folder that can be written.',
  });
}
