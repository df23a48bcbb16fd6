/** A comparison as CI shows it: the gate, and a check for each figure that it judged. */
import { EXIT } from '../../core/errors.js';
import { gateExitCode } from '../../core/gate.js';
import { formatShare } from '../../io/text.js';
import type { ComparedFigure, Comparison } from '../compare/compare.js';
import type { ComparisonGate } from '../compare/gate.js';
import { comparisonMarkdown, comparisonText, conclusions } from '../compare/text.js';
import { figure } from '../tables.js';
import type { CiReport } from './files.js';
import { type GateCheck, gateCheck } from './junit.js';

interface GatedComparison {
  readonly comparison: Comparison;
  readonly isStrict: boolean;
}

export const COMPARISON_NAME = 'loadgen compare';
const UNITS = { ms: ' ms', per_s: '/s' } as const;

function inUnits({ unit, values }: ComparedFigure, side: number): string {
  const value = values[side] ?? null;
  if (value === null) return 'not measured';
  return unit === 'share' ? formatShare(value) : figure(value) + UNITS[unit];
}

function figureChecks({ sides, figures }: Comparison, gate: ComparisonGate): GateCheck[] {
  const limit = formatShare(gate.max_regression);
  const errorLimit = `A pass allows errors to rise by ${limit} of the baseline's, or by one percentage point if that is more.`;
  return sides.slice(1).flatMap(({ label }, index) =>
    figures.flatMap((one) => {
      const outcome = gate.outcomes[`${label}: ${one.name}`];
      if (outcome === undefined) return [];
      const values = `${inUnits(one, index + 1)}, against ${inUnits(one, 0)} in the baseline.`;
      const detail = one.unit === 'share' ? `${values} ${errorLimit}` : values;
      return { name: `${label}: ${one.name} within ${limit}`, outcome, detail };
    }),
  );
}

export function comparisonExitCode(gate: ComparisonGate | null, isStrict: boolean): number {
  return gate ? gateExitCode(gate, isStrict) : EXIT.done;
}

export function comparisonReport({ comparison, isStrict }: GatedComparison): CiReport {
  const { gate } = comparison;
  const detail = conclusions(comparison).join(' ');
  const checks: GateCheck[] = gate
    ? [gateCheck(gate, detail), ...figureChecks(comparison, gate)]
    : [{ name: 'gate', outcome: 'inconclusive', detail: `No --max-regression is set. ${detail}` }];
  return {
    suite: {
      name: COMPARISON_NAME,
      exitCode: comparisonExitCode(gate, isStrict),
      checks,
      durationS: null,
      output: comparisonText(comparison),
    },
    markdown: comparisonMarkdown(comparison),
  };
}
