import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { integerIn } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { readAxes } from './axes.js';
import type { SweepRequest } from './sweep.js';

const SWEEP_OPTIONS = {
  vary: {
    usage: '--vary <flag=values>',
    help: 'values for any flag of a run, such as model=small,large; repeatable',
    parse: (_flag, value) => value,
    repeatable: true,
  },
  repeats: {
    usage: '--repeats <n>',
    help: 'how many times to run each combination',
    parse: integerIn(1),
    default: 1,
  },
} satisfies OptionTable;

export const SWEEP_FLAGS = tableFlags(SWEEP_OPTIONS);

/** `own` holds the values of `SWEEP_FLAGS`. */
export function readSweepRequest(options: RunOptions, own: JsonObject): SweepRequest {
  const { vary, repeats } = parseOptions(SWEEP_OPTIONS, own);
  return { ...readAxes(options, vary), repeats };
}
