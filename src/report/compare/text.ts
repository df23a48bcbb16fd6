/** A comparison as sentences and table rows, laid out as plain text or Markdown. */

import { alignColumns, counted, formatFigure, formatShare, printable } from '../../io/text.js';
import {
  type Difference,
  type DifferenceVerdict,
  SMALLEST_CHANGE,
} from '../../results/stats/difference.js';
import { escaped, markdownTable } from '../ci/markdown.js';
import { figure } from '../tables.js';
import { joinSections, wrapped } from '../text.js';
import type { ComparedFigure, Comparison } from './compare.js';

export const VERDICT_WORDS: Readonly<Record<DifferenceVerdict, string>> = {
  better: 'better',
  worse: 'WORSE',
  'within-noise': 'within noise',
  'too-few-samples': 'too few samples',
  'not-measured': 'not measured',
};

interface TitledRows {
  readonly title: string;
  /** The header first. */
  readonly rows: readonly (readonly string[])[];
}

function signedPercent(share: number): string {
  const size = Math.abs(share * 100);
  const percent = Math.abs(share) < 0.1 ? size.toFixed(1) : formatFigure(size);
  return `${share < 0 ? '-' : '+'}${percent}%`;
}

function range([low, high]: Difference['interval']): string {
  // A figure cannot fall by more than 100%, so such a bound carries no information.
  const hasFloor = low !== null && low > -1;
  if (hasFloor && high !== null) return `${signedPercent(low)} to ${signedPercent(high)}`;
  if (hasFloor) return `${signedPercent(low)} or more`;
  return high === null ? '' : `${signedPercent(high)} or less`;
}

const share = (value: number | null): string => (value === null ? 'n/a' : formatShare(value));

function cellsOf({ unit, values, differences }: ComparedFigure): string[] {
  const [baseline = '', ...others] = values.map(unit === 'share' ? share : figure);
  const later = differences.flatMap(({ change, interval, verdict }, index) => [
    others[index] ?? '',
    change === null ? '' : signedPercent(change),
    range(interval),
    VERDICT_WORDS[verdict],
  ]);
  return [baseline, ...later];
}

export function comparisonTables({ sides, figures, by, basis }: Comparison): TitledRows[] {
  const labels = sides.map(({ label }) => label);
  const header = labels.flatMap((label, index) =>
    index === 0 ? label : [label, 'change', 'could be', 'verdict'],
  );
  const main = figures.map((one) => [
    one.unit === 'ms' ? `${one.name} (ms)` : one.name,
    ...cellsOf(one),
  ]);
  const breakdowns = Object.entries(by).map(([breakdown, groups]) => ({
    title: `Median TTFT by ${breakdown}, in ms, over the whole run`,
    rows: [
      [breakdown, ...header, ...labels.map((label) => `cached, ${label}`)],
      ...groups.map((group) => [
        printable(group.name, 60),
        ...cellsOf(group),
        ...group.cached_share.map(share),
      ]),
    ],
  }));
  const title =
    basis === 'steady-state'
      ? 'Steady state, with errors over the whole run'
      : 'Whole runs, as not all have a steady state';
  return [{ title, rows: [['figure', ...header], ...main] }, ...breakdowns];
}

export function sideLines({ sides }: Comparison): string[] {
  return sides.map(
    ({ name, label, runs }, index) =>
      `${label}: ${counted(runs.length, 'run')} in ${printable(name)}${index === 0 ? ' (the baseline)' : ''}`,
  );
}

/** Any missed SLOs, one sentence for each side after the baseline, then the gate's outcome and its doubts. */
export function conclusions({ sides, figures, gate }: Comparison): string[] {
  const baseline = sides[0]?.label;
  const misses = sides.flatMap(({ label, missed_slos: missed }) =>
    missed.length === 0 ? [] : `${label} MISSED its SLO on ${missed.join(', ')}.`,
  );
  const changes = sides.slice(1).map(({ label }, index) => {
    const found = (['worse', 'better'] as const).flatMap((verdict) => {
      const names = figures
        .filter((one) => one.differences[index]?.verdict === verdict)
        .map(({ name }) => name);
      return names.length === 0 ? [] : `${verdict} than ${baseline} in ${names.join(', ')}`;
    });
    return found.length === 0
      ? `No overall figure of ${label} differs from that of ${baseline} by more than the noise.`
      : `${label} is ${found.join('; and ')}.`;
  });
  const lines = [...misses, ...changes];
  if (gate === null) return lines;
  const limit = formatShare(gate.max_regression);
  const scope = gate.gated_on === null ? '' : ` in ${gate.gated_on.join(', ')}`;
  const outcomes = {
    pass: [`PASS. No regression of more than ${limit}${scope}: the data rule it out.`],
    fail: [`REGRESSION of more than ${limit}. ${gate.reasons.join(' ')}`],
    inconclusive: [
      `INCONCLUSIVE. No regression of more than ${limit}${scope} was shown, nor ruled out.`,
      ...gate.reasons,
    ],
  };
  return [...lines, ...outcomes[gate.outcome]];
}

export function methodNote({ sides, level }: Comparison): string {
  const hasSingleRunPair =
    sides[0]?.runs.length === 1 && sides.slice(1).some(({ runs }) => runs.length === 1);
  const source = hasSingleRunPair
    ? 'Noise is judged within each run, so drift between runs is not seen: --repeat would show it.'
    : 'Noise is judged from the variance between repeats.';
  return (
    `${source} Identical runs show a difference somewhere in a table at most about ` +
    `${formatShare(level)} of the time. A change under ${formatShare(SMALLEST_CHANGE)} is never reported as a difference.`
  );
}

export function comparisonText(comparison: Comparison): string {
  return joinSections([
    [...(comparison.simulated ? ['SIMULATED'] : []), ...sideLines(comparison)],
    ...comparisonTables(comparison).map(({ title, rows }) => [title, ...alignColumns(rows)]),
    wrapped('', methodNote(comparison)),
    comparison.warnings.flatMap(({ code, message }) =>
      wrapped('warning: ', `${message} [${code}]`),
    ),
    conclusions(comparison).flatMap((line) => wrapped('', line)),
  ]);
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
