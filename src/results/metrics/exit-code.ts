import { EXIT } from '../../core/errors.js';
import { hasFinding } from '../../core/finding.js';
import { gateExitCode } from '../../core/gate.js';
import type { Plan } from '../../core/plan.js';
import type { Summary } from '../../core/summary.js';
import { everySlo } from './slo.js';
import { gateOf } from './verdict.js';

/** Why a run failed, whatever its SLOs say. */
export function runFailures(summary: Summary): string[] {
  return [
    summary.requests.succeeded === 0 && 'No request succeeded.',
    summary.stop_cause === 'error-rate' && 'The run was stopped for its error rate.',
    hasFinding(summary, 'summary-not-saved') && 'The summary could not be saved.',
  ].filter((failure) => failure !== false);
}

/** The exit code of a run that was not interrupted. */
export function exitCodeOf({ plan, summary }: { plan: Plan; summary: Summary }): number {
  if (runFailures(summary).length > 0) return EXIT.failed;
  if (plan.strict) return gateExitCode(gateOf(summary), true);

  if (summary.status === 'partial') return EXIT.failed;
  return everySlo(summary).every((slo) => slo.met) ? EXIT.done : EXIT.sloMissed;
}
