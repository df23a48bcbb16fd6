/** A spreadsheet runs a cell that starts like a formula, so such text gets an apostrophe first. */
function cell(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  const raw = typeof value === 'string' ? value : JSON.stringify(value);
  const text = raw.replace(/[^\P{Cc}\n\t]/gu, '').replace(/^\s*[=+\-@]|^\t/, "'$&");
  return /[",;\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** One line of CSV, with its ending. */
export function csvLine(values: readonly unknown[]): string {
  return `${values.map(cell).join(',')}\n`;
}
