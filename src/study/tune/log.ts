import { createReadStream, existsSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { printable } from '../../io/text.js';
import type { TrialFailure } from './evaluation.js';
import type { SettingError } from './servers/server.js';

const KEPT_BYTES = 8 * 1024 * 1024;
const OUT_OF_MEMORY =
  /out ?of ?memory|OOMKilled|bad_alloc|(failed|unable) to allocate|cannot allocate memory|no available memory|not enough memory|available KV cache memory/i;

/** Takes the secrets out of a log, of which it keeps the last 8 MiB, and returns what is left. */
export async function scrubLog(path: string, redact: (text: string) => string): Promise<string> {
  if (!existsSync(path)) return '';
  const start = Math.max(0, (await stat(path)).size - KEPT_BYTES);
  const text = Buffer.concat(await createReadStream(path, { start }).toArray()).toString();
  const clean = redact(text);
  if (start > 0 || clean !== text) await writeFile(path, clean);
  return clean;
}

/** Adds the line of the log that best tells why. */
export function explainFailure({ kind, message }: SettingError, log: string): TrialFailure {
  const lines = log.split('\n').filter((line) => line.trim() !== '');
  const shortage = lines.findLast((line) => OUT_OF_MEMORY.test(line));
  const telling =
    shortage ?? lines.findLast((line) => /error|cannot|failed/i.test(line)) ?? lines.at(-1);
  const isNew = telling !== undefined && !telling.startsWith('POST ');
  return {
    kind: shortage !== undefined || OUT_OF_MEMORY.test(message) ? 'out-of-memory' : kind,
    message: printable(message) + (isNew ? ` Its log says: ${printable(telling, 300)}` : ''),
  };
}
