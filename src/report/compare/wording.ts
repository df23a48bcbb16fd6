/** A comparison in words and rows of text, which every format then lays out. */

import { counted, formatFigure, formatShare, printable } from '../../io/text.js';
import {
  type Difference,
  type DifferenceVerdict,
  SMALLEST_CHANGE,
} from '../../results/stats/difference.js';
import { figure } from '../tables.js';
import type { ComparedFigure, Comparison } from './compare.js';
import { letterOf } from './sides.js';

export const VERDICT_WORDS: Readonly<Record<DifferenceVerdict, string>> = {
  better: 'better',
  worse: 'WORSE',
  'within-noise': 'within noise',
  'too-few-samples': 'too few samples',
  'not-measured': 'not measured',
};

export interface TitledRows {
  readonly title: string;
  /** The header first. */
  readonly rows: readonly (readonly string[])[];
}

function signed(share: number): string {
  const percent =
    Math.abs(share) < 0.1 ? Math.abs(share * 100).toFixed(1) : formatFigure(Math.abs(share * 100));
  return `${share < 0 ? '-' : '+'}${percent}%`;
}

function range([low, high]: Difference['interval']): string {
  // Nothing can fall by more than all of it, so such an end says nothing.
  const hasFloor = low !== null && low > -1;
  if (hasFloor && high !== null) return `${signed(low)} to ${signed(high)}`;
  if (hasFloor) return `${signed(low)} or more`;
  return high === null ? '' : `${signed(high)} or less`;
}

const share = (value: number | null): string => (value === null ? 'n/a' : formatShare(value));

function cellsOf({ unit, values, differences }: ComparedFigure): string[] {
  const [baseline = '', ...others] = values.map(unit === 'share' ? share : figure);
  const later = differences.flatMap(({ change, interval, verdict }, index) => [
    others[index] ?? '',
    change === null ? '' : signed(change),
    range(interval),
    VERDICT_WORDS[verdict],
  ]);
  return [baseline, ...later];
}

export function comparisonTables({ sides, figures, by, basis }: Comparison): TitledRows[] {
  const letters = sides.map((_, index) => letterOf(index));
  const header = letters.flatMap((letter, index) =>
    index === 0 ? letter : [letter, 'change', 'could be', 'verdict'],
  );
  const main = figures.map((one) => [
    one.unit === 'ms' ? `${one.name} (ms)` : one.name,
    ...cellsOf(one),
  ]);
  const breakdowns = Object.entries(by).map(([breakdown, groups]) => ({
    title: `Median TTFT by ${breakdown}, in ms, over the whole run`,
    rows: [
      [breakdown, ...header, ...letters.map((letter) => `cached ${letter}`)],
      ...groups.map((group) => [
        printable(group.name, 60),
        ...cellsOf(group),
        ...group.cached_share.map(share),
      ]),
    ],
  }));
  const title =
    basis === 'steady-state' ? 'Steady state' : 'Whole runs, as not all have a steady state';
  return [{ title, rows: [['figure', ...header], ...main] }, ...breakdowns];
}

export function sideLines({ sides }: Comparison): string[] {
  return sides.map(
    ({ name, runs }, index) =>
      `${letterOf(index)}: ${printable(name)} (${counted(runs.length, 'run')}${index === 0 ? ', the baseline' : ''})`,
  );
}

/** One sentence for each side after the baseline, and one for the gate. */
export function conclusions({ sides, figures, gate }: Comparison): string[] {
  const lines = sides.slice(1).map((_, index) => {
    const found = (['worse', 'better'] as const).flatMap((verdict) => {
      const names = figures
        .filter((one) => one.differences[index]?.verdict === verdict)
        .map(({ name }) => name);
      return names.length === 0 ? [] : `${verdict} than A in ${names.join(', ')}`;
    });
    const letter = letterOf(index + 1);
    return found.length === 0
      ? `No overall figure of ${letter} differs from A's by more than the noise.`
      : `${letter} is ${found.join('; and ')}.`;
  });
  if (gate === null) return lines;
  const limit = formatShare(gate.max_regression);
  const outcome =
    gate.regressions.length === 0
      ? `No regression of more than ${limit} was shown.`
      : `REGRESSION of more than ${limit} in ${gate.regressions.join(', ')}.`;
  return [...lines, outcome];
}

export function methodNote({ sides, level }: Comparison): string {
  const hasLonePair =
    sides[0]?.runs.length === 1 && sides.slice(1).some(({ runs }) => runs.length === 1);
  const source = hasLonePair
    ? 'Noise is judged within each run, so drift between runs is not seen: --repeat would show it.'
    : 'Noise is judged from the scatter between repeats.';
  return (
    `${source} Runs that are alike show a difference somewhere in a table at most about ` +
    `${formatShare(level)} of the time. A change under ${formatShare(SMALLEST_CHANGE)} is never called.`
  );
}
