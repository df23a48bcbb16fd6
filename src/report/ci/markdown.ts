/** Blocks of GitHub-flavoured Markdown. Whatever text they are given stays text. */
import { severityOf } from '../../core/codes.js';
import type { Finding } from '../../core/finding.js';
import { printable } from '../../io/text.js';
import type { GateCheck } from './junit.js';

/** Escapes what Markdown would read as a tag, link, image, mention, emphasis, formula or cell. */
export function escaped(text: string): string {
  return printable(text, 4000)
    .replace(/[\\`*[\]|~$!#]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\S)|(?<=www)\./gi, '\\$&')
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replaceAll('@', '@&#8203;');
}

export function markdownTable(
  [header = [], ...rows]: readonly (readonly string[])[],
  leftColumns = 1,
): string {
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  const rule = header.map((_, column) => (column < leftColumns ? '---' : '---:'));
  const body = rows.map((row) => line(row.map(escaped)));
  return [line(header.map(escaped)), line(rule), ...body].join('\n');
}

export function markdownList(items: readonly string[]): string {
  return items.map((item) => `- ${escaped(item)}`).join('\n');
}

export function checkTable(checks: readonly GateCheck[]): string {
  const rows = checks.map(({ name, outcome, detail }) => [name, outcome.toUpperCase(), detail]);
  return rows.length === 0 ? '' : markdownTable([['SLO', 'Result', 'Detail'], ...rows], 3);
}

export function findingList(findings: readonly Finding[]): string {
  const items = findings.map(({ code, message }) => `${code} (${severityOf(code)}): ${message}`);
  return items.length === 0 ? '' : `### Findings\n\n${markdownList(items)}`;
}
