import { distance as editDistance } from 'fastest-levenshtein';

/** A control sequence, such as a colour. Any other escape is harmless once its first byte is gone. */
const CONTROL_SEQUENCE = /(?![\t-\r])\p{Cc}\[[\d;?]*[A-Za-z]/gu;

/** Outside text as one line that cannot steer a terminal, cut to `limit` characters. */
export function printable(text: string, limit = 400): string {
  const line = text
    .slice(0, limit * 8)
    .replace(CONTROL_SEQUENCE, '')
    .replace(/\s+/g, ' ')
    .replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '')
    .trim();
  return line.length <= limit ? line : `${[...line].slice(0, limit - 1).join('')}…`;
}

/** The name in a mistyped `--name=value`, `name:value` or `-xVALUE`. The value may be a key. */
export function withoutValue(word: string): string {
  return word.replace(/(?<=^-[a-z])[^-].{7,}|(?<=[=:]|^-\S* ).+/is, '…');
}

/** The candidate that `asked` most likely meant, or null when none is near. */
export function closest(asked: string, candidates: readonly string[]): string | null {
  let best: string | null = null;
  let bestDistance = Math.max(2, asked.length * 0.4) + 0.5;
  for (const candidate of candidates) {
    const distance = editDistance(asked.toLowerCase(), candidate.slice(0, 500).toLowerCase());
    if (distance < bestDistance) {
      best = candidate;
      bestDistance = distance;
    }
  }
  return best;
}

/** A number with thousands commas. `Intl` is avoided: loading it costs tens of milliseconds. */
export function formatNumber(value: number, decimals = 0): string {
  const [whole = '', fraction] = value.toFixed(decimals).split('.');
  const grouped = whole.replace(/\B(?=(\d{3})+$)/g, ',');
  return fraction === undefined ? grouped : `${grouped}.${fraction}`;
}

/** A measurement with about three significant digits, and never fewer than its whole part. */
export function formatFigure(value: number): string {
  const size = Math.abs(value);
  return formatNumber(value, size >= 100 || size === 0 ? 0 : size >= 10 ? 1 : 2);
}

/** A duration in the unit that reads best. */
export function formatMs(ms: number): string {
  return ms < 1000 ? `${formatFigure(ms)} ms` : `${formatFigure(ms / 1000)} s`;
}

/** A share between 0 and 1 as a percentage. */
export function formatShare(share: number): string {
  return `${Number(formatFigure(share * 100).replaceAll(',', ''))}%`;
}

/** `1 request`, `1,600 requests`. */
export function counted(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Lines of aligned columns: the first `leftColumns` to the left, the rest to the right. */
export function alignColumns(rows: readonly (readonly string[])[], leftColumns = 1): string[] {
  const width = (column: number): number =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0);
  const widths = (rows[0] ?? []).map((_, column) => width(column));
  const pad = (cell: string, column: number): string =>
    column < leftColumns ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}
