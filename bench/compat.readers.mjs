/** Readers of what the benchmarks of vLLM and SGLang write. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Python writes an infinite number in a way that is not JSON. */
export function readPythonJson(...path) {
  return JSON.parse(readFileSync(join(...path), 'utf8').replaceAll('": Infinity', '": "inf"'));
}

/** The rows of the printed table, without their figures. */
export function tableRows(stdout) {
  const [table] = /^=+ Serving[\s\S]+?^=+$/m.exec(stdout);
  return table.split('\n').map((line) => line.replace(/[\d.]+ *$/, ''));
}
