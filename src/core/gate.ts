import { EXIT } from './errors.js';

type GateOutcome = 'pass' | 'fail' | 'inconclusive';

/** The answer to "may this be deployed?", from a run, a capacity search or a comparison. */
export interface Gate {
  readonly outcome: GateOutcome;
  /** Why it failed or could not be decided, as sentences. Empty for a pass. */
  readonly reasons: readonly string[];
}

/** A shown failure outranks any doubt, and any doubt prevents a pass. */
export function decideGate(failures: readonly string[], doubts: readonly string[]): Gate {
  if (failures.length > 0) return { outcome: 'fail', reasons: failures };
  return { outcome: doubts.length > 0 ? 'inconclusive' : 'pass', reasons: doubts };
}

export function gateExitCode({ outcome }: Gate, isStrict: boolean): number {
  if (outcome === 'fail') return EXIT.sloMissed;
  return outcome === 'inconclusive' && isStrict ? EXIT.inconclusive : EXIT.done;
}

export function withDoubts<Given extends Gate>(gate: Given, doubts: readonly string[]): Given {
  return gate.outcome === 'fail'
    ? gate
    : { ...gate, ...decideGate([], [...doubts, ...gate.reasons]) };
}
