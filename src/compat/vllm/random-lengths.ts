/** The lengths of the random dataset, where the dialects read one flag in two ways. */
import { isJsonObject, tryParseJson } from '../../core/json.js';
import { badValue, readNonNegative } from '../../io/values.js';
import type { TypedLine } from '../typed-line.js';
import type { VllmDialect } from './dialect.js';

const FLAG = '--random-range-ratio';

function lengthRange(length: number, typed: unknown, dialect: VllmDialect): number | string {
  const ratio = readNonNegative(FLAG, typed);
  const isCurrent = dialect === 'current';
  if (isCurrent ? ratio >= 1 : ratio > 1) {
    const wanted = isCurrent ? 'a ratio below 1 in the current dialect' : 'a ratio of at most 1';
    throw badValue(FLAG, typed, wanted, `For fixed lengths, leave ${FLAG} out.`);
  }
  const least = Math.max(1, Math.floor(length * (isCurrent ? 1 - ratio : ratio)));
  const most = isCurrent ? Math.ceil(length * (1 + ratio)) : length;
  return least === most ? least : `uniform:${least}:${most}`;
}

export function randomLengths(
  line: TypedLine,
  dialect: VllmDialect,
  means: { readonly input: number; readonly output: number },
): { inputTokens: number | string; outputTokens: number | string } {
  const typed = line.text(FLAG) ?? (dialect === 'current' ? '0' : '1');
  const parsed = tryParseJson(typed);
  const ratios = isJsonObject(parsed) ? parsed : { input: typed, output: typed };
  return {
    inputTokens: lengthRange(means.input, ratios.input ?? typed, dialect),
    outputTokens: lengthRange(means.output, ratios.output ?? typed, dialect),
  };
}
