/** A comparison, from the names of folders and its options. It prints nothing. */
import { conflict, userError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, type Parsed, parseOptions } from '../../io/flags.js';
import { printable } from '../../io/text.js';
import { readChoice, readPositive, readShare, readSwitch, readText } from '../../io/values.js';
import { readLabel } from '../../options/parsers/results.js';
import { suspiciousLimit } from '../../options/suspicious-limits.js';
import { type Comparison, compareSides, type MeasuredSides } from '../../report/compare/compare.js';
import { type Side, withLabels } from '../../report/compare/sides.js';
import { figuresToCompare } from '../../results/analysis/run-figures.js';
import { strayFindings } from '../../results/store/damage.js';
import { type FinishedRun, readPlan, runsInside } from '../../results/store/run-folder.js';
import { openSummary } from '../../run/finish.js';
import { readStudy, type StoredStudy } from './stored-study.js';
import { compareStudies, type SideOverrides, type StudyComparison } from './studies.js';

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
  label: {
    usage: '--label <text>',
    help: "a folder's name, in place of its stored label; one for each folder, in order",
    parse: readLabel,
    repeatable: true,
  },
  gpus: {
    usage: '--gpus <n>',
    help: 'the GPUs behind a sweep or capacity search, in place of its stored count; one for each folder',
    parse: readPositive,
    repeatable: true,
  },
  gpuPrice: {
    usage: '--gpu-price <per-hour>',
    help: 'with --gpus, the hourly price of one of them; one for each folder',
    parse: readPositive,
    repeatable: true,
  },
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
    help: 'exit with 4 if the runs neither show nor rule out a regression above --max-regression',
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

async function openSide(name: string, notifier: Notifier): Promise<Omit<Side, 'label'>> {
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

type CompareSettings = Parsed<typeof COMPARE_OPTIONS>;

function overridesOf(count: number, { label, gpus, gpuPrice }: CompareSettings): SideOverrides[] {
  for (const [flag, values] of Object.entries({ label, gpus, 'gpu-price': gpuPrice })) {
    if (values.length === 0 || values.length === count) continue;
    throw conflict(
      `There are ${count} folders, and ${values.length} of --${flag}.`,
      'Give it once for each folder, in their order.',
    );
  }
  if (gpuPrice.length > 0 && gpus.length === 0) {
    throw conflict('--gpu-price is the price of one GPU, and needs their number.', 'Add --gpus.');
  }
  return Array.from({ length: count }, (_, at) => ({
    label: label[at],
    gpus: gpus[at],
    gpuPrice: gpuPrice[at],
  }));
}

/** The folders' studies, or none if they all hold runs. */
async function openStudies(folders: readonly string[]): Promise<StoredStudy[]> {
  const found = await Promise.all(folders.map(readStudy));
  const studies = found.filter((study) => study !== null);
  const other = folders[found.indexOf(null)];
  if (studies[0] === undefined || other === undefined) return studies;

  // A mistyped name gets its own error.
  if ((await runsInside(other)).length === 0) await readPlan(other);
  throw conflict(
    `${printable(studies[0].folder)} is a study, and ${printable(other)} is not.`,
    "Compare studies with studies, or runs with runs. Each folder in a study's trials/ is a run.",
  );
}

export type ComparedFolders = { readonly isStrict: boolean } & (
  | { readonly kind: 'runs'; readonly comparison: Comparison; readonly measured: MeasuredSides }
  | { readonly kind: 'studies'; readonly comparison: StudyComparison }
);

/** `given` holds the values of `COMPARE_OPTIONS`. The first folder is the baseline. */
export async function compareFolders(
  folders: readonly string[],
  given: JsonObject,
  notifier: Notifier,
): Promise<ComparedFolders> {
  const settings = parseOptions(COMPARE_OPTIONS, given);
  const { maxRegression, gateOn, strict: isStrict } = settings;
  if (maxRegression === null && (isStrict || gateOn.length > 0)) {
    throw conflict(
      `${isStrict ? '--strict' : '--gate-on'} has no gate to apply to.`,
      'Add a limit, such as --max-regression 5%.',
    );
  }
  checkSideCount(folders.length);
  const overrides = overridesOf(folders.length, settings);
  for (const finding of suspiciousLimit('--max-regression', given.maxRegression)) {
    notifier.warn(finding);
  }

  const studies = await openStudies(folders);
  if (studies.length > 0) {
    if (maxRegression !== null) {
      throw conflict('--max-regression gates runs, not studies.', 'Compare runs at one load.');
    }
    return { kind: 'studies', comparison: compareStudies(studies, overrides), isStrict };
  }
  if (settings.gpus.length > 0) {
    throw conflict('--gpus applies to sweeps and capacity searches, not runs.', 'Leave it out.');
  }

  const sides = [];
  for (const [index, folder] of folders.entries()) {
    const side = await openSide(folder, notifier);
    sides.push({ ...side, label: overrides[index]?.label ?? side.runs[0]?.plan.label });
  }
  const compared = await compareSides(withLabels(sides), maxRegression, gateOn.flat());
  return { kind: 'runs', ...compared, isStrict };
}
