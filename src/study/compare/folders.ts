/** A comparison, from the names of folders and its options. It prints nothing. */
import { conflict, userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions } from '../../io/flags.js';
import { printable } from '../../io/text.js';
import { readChoice, readShare, readSwitch, readText } from '../../io/values.js';
import { suspiciousLimit } from '../../options/suspicious-limits.js';
import { type Comparison, compareSides, type MeasuredSides } from '../../report/compare/compare.js';
import type { Side } from '../../report/compare/sides.js';
import { figuresToCompare } from '../../results/analysis/run-figures.js';
import { strayFindings } from '../../results/store/damage.js';
import { type FinishedRun, readPlan, runsInside } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';

const MAX_SIDES = 26;

/** A metric such as `ttft` stands for each of its percentiles. */
function readFigureNames(flag: string, value: unknown): string[] {
  const figures = figuresToCompare(true, true).map(({ name }) => name);
  const metricOf = (name: string): string => name.replace(/\..*/, '');
  const choices = [...new Set(figures.flatMap((name) => [metricOf(name), name]))];
  return readText(flag, value)
    .split(',')
    .map((typed) => readChoice(flag, typed, choices))
    .flatMap((choice) => figures.filter((name) => name === choice || metricOf(name) === choice));
}

export const COMPARE_OPTIONS = {
  maxRegression: {
    usage: '--max-regression <share>',
    help: 'exit with 3 if a figure is worse beyond the noise and by more than this, such as 5%',
    parse: readShare,
  },
  gateOn: {
    usage: '--gate-on <figures>',
    help: 'gate on these figures only, such as ttft.p99,tpot,errors; repeatable',
    parse: readFigureNames,
    repeatable: true,
  },
  strict: {
    usage: '--strict',
    help: 'exit with 4 if such a regression is neither shown nor ruled out',
    parse: readSwitch,
    default: false,
  },
} as const satisfies OptionTable;

/** A copied folder in a group would count as one more repeat, and narrow its intervals. */
function withoutCopies(runs: readonly FinishedRun[], notifier: Notifier): FinishedRun[] {
  const originals = new Map<string, FinishedRun>();
  for (const run of runs) {
    const { seed, started_at, bodies_digest, duration_s, latency_ms } = run.summary;
    const key = JSON.stringify([seed, started_at, bodies_digest, duration_s, latency_ms]);
    const original = originals.get(key) ?? run;
    originals.set(key, original);
    if (original === run) continue;

    const message = `${printable(run.folder)} is ignored: it is a copy of ${printable(original.folder)}.`;
    notifier.warn({ code: 'stray-files', message });
  }
  return [...originals.values()];
}

async function openSide(name: string, notifier: Notifier): Promise<Side> {
  const inside = await runsInside(name);
  const runs: FinishedRun[] = [];
  for (const folder of inside.length > 0 ? inside : [name]) {
    runs.push({ folder, plan: await readPlan(folder), summary: await openSummary(folder) });
    for (const finding of await strayFindings(folder)) notifier.warn(finding);
  }
  return { name, runs: withoutCopies(runs, notifier) };
}

function checkSideCount(count: number): void {
  if (count < 2) {
    throw userError('bad-value', {
      problem: 'A comparison needs a baseline and at least one other folder.',
      fix: 'Name two or more folders.',
    });
  }
  if (count > MAX_SIDES) {
    throw userError('too-many-runs', {
      problem: `At most ${MAX_SIDES} runs or groups can be compared, not ${count}.`,
      fix: 'Repeats belong in one folder, which counts as one group.',
    });
  }
}

export interface ComparedFolders {
  readonly comparison: Comparison;
  readonly measured: MeasuredSides;
  readonly isStrict: boolean;
}

/** `given` holds the values of `COMPARE_OPTIONS`. The first folder is the baseline. */
export async function compareFolders(
  folders: readonly string[],
  given: JsonObject,
  notifier: Notifier,
): Promise<ComparedFolders> {
  const { maxRegression, gateOn, strict } = parseOptions(COMPARE_OPTIONS, given);
  if (maxRegression === null && (strict || gateOn.length > 0)) {
    throw conflict(
      `${strict ? '--strict' : '--gate-on'} has no gate to apply to.`,
      'Add a limit, such as --max-regression 5%.',
    );
  }
  checkSideCount(folders.length);
  for (const finding of suspiciousLimit('--max-regression', given.maxRegression)) {
    notifier.warn(finding);
  }

  const sides: Side[] = [];
  for (const folder of folders) sides.push(await openSide(folder, notifier));
  return { ...(await compareSides(sides, maxRegression, gateOn.flat())), isStrict: strict };
}
