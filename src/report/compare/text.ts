import { alignColumns } from '../../io/text.js';
import { wrapped } from '../text.js';
import type { Comparison } from './compare.js';
import { comparisonTables, conclusions, methodNote, sideLines } from './wording.js';

export function comparisonText(comparison: Comparison): string {
  const sections = [
    [...(comparison.simulated ? ['SIMULATED'] : []), ...sideLines(comparison)],
    ...comparisonTables(comparison).map(({ title, rows }) => [title, ...alignColumns(rows)]),
    wrapped('', methodNote(comparison)),
    comparison.warnings.flatMap(({ code, message }) =>
      wrapped('warning: ', `${message} [${code}]`),
    ),
    conclusions(comparison).flatMap((line) => wrapped('', line)),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

/** Text that stays text: no tag, link, image, mention, emphasis, formula or table cell. */
function escaped(text: string): string {
  return text
    .replace(/[\\`*[\]|~$!#]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\S)|(?<=www)\./gi, '\\$&')
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replaceAll('@', '@&#8203;');
}

function markdownTable([header = [], ...rows]: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  const rule = header.map((_, column) => (column === 0 ? '---' : '---:'));
  return [line(header.map(escaped)), line(rule), ...rows.map((row) => line(row.map(escaped)))].join(
    '\n',
  );
}

export function comparisonMarkdown(comparison: Comparison): string {
  return [
    `## ${comparison.simulated ? 'SIMULATED comparison' : 'Comparison'}`,
    sideLines(comparison)
      .map((line) => `- ${escaped(line)}`)
      .join('\n'),
    ...conclusions(comparison).map((line) => `**${escaped(line)}**`),
    ...comparison.warnings.map(({ code, message }) => `> Warning (${code}): ${escaped(message)}`),
    ...comparisonTables(comparison).flatMap(({ title, rows }) => [
      `### ${title}`,
      markdownTable(rows),
    ]),
    methodNote(comparison),
  ].join('\n\n');
}
