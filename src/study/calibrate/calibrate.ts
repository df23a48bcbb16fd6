import { errorMessage, UserError } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import type { Plan, TimestampSource } from '../../core/plan.js';
import { defaultWorkers } from '../../engine/cgroup.js';
import { hostFacts } from '../../engine/host-facts.js';
import { counted, formatMs, printable } from '../../io/text.js';
import { SINGLE_SHARD } from '../../options/make-plan.js';
import type { RunOptions } from '../../options/parse.js';
import {
  CALIBRATION_FORMAT,
  type Calibration,
  type CalibrationTrial,
  calibratedHost,
  calibrationFile,
  readCalibration,
  saveCalibration,
} from '../../results/store/calibration-file.js';
import { openReader } from '../../transport/socket/open-reader.js';
import type { StudyContext } from '../context.js';
import { bracket, judge, limitOf, nextScale, type PassCriteria } from './search.js';
import { type CalibrateSettings, shapeOnly } from './settings.js';
import { type LoadShape, readShape, scaledOptions } from './shape.js';
import { MAX_LOGGED, SimulatorClient } from './simulator-client.js';
import { describeTrial } from './text.js';
import { runTrial } from './trial.js';

/** With fewer requests in a window, the measured error is unreliable. */
const MIN_REQUESTS = 20;
const MAX_STREAMS = 20_000;
/** The share of a hard limit that is planned for, since arrivals are random. */
const HEADROOM = 0.75;

type CalibrationHooks = Pick<StudyContext, 'notifier' | 'signal'>;

interface Search extends CalibrationHooks {
  readonly shape: LoadShape;
  readonly settings: CalibrateSettings;
  readonly criteria: PassCriteria;
}

/** Appends to `trials` as it goes, so that finished trials survive an interrupt or an error. */
async function runTrials(
  search: Search,
  simulator: SimulatorClient,
  trials: CalibrationTrial[],
): Promise<void> {
  const { shape, settings, notifier, signal } = search;
  const rampMs = Math.max(shape.replyMs - settings.itlMs, settings.windowMs / 4);
  const trialMs = rampMs + settings.windowMs;
  const window = { fromUs: rampMs * 1000, toUs: trialMs * 1000 };
  const maxOpen = Math.min(MAX_STREAMS, shape.maxOpen);
  const offered = ((shape.rate ?? shape.requestsPerS) * trialMs) / 1000;
  const maxScale = Math.min(maxOpen / shape.concurrency, MAX_LOGGED / offered) * HEADROOM;
  const minScale = (MIN_REQUESTS * 1000) / (shape.requestsPerS * settings.windowMs);
  notifier.status(
    `Up to ${counted(settings.trials, 'trial')} of ${formatMs(trialMs)}: ` +
      `${formatMs(rampMs)} for streams to build up, then ${formatMs(settings.windowMs)} measured.`,
  );

  let known: Plan | undefined;
  let scale: number | null = Math.min(maxScale, Math.max(minScale, 1));
  while (scale !== null && trials.length < settings.trials) {
    const options = scaledOptions(shape, scale, maxOpen);
    const request = { simulator, options, window, known, signal };
    const { plan, measured, failure } = await runTrial(request);
    const trial = judge({ scale, ...measured }, failure, search.criteria);
    trials.push(trial);
    notifier.status(`Trial ${trials.length}: ${describeTrial(trial)}`);
    if (failure !== null) {
      const message = `${counted(trial.failed, 'request')} failed, the first with ${failure.kind}: ${failure.message}`;
      notifier.warn({ code: 'requests-failed', message });
    }
    known = plan;
    scale = nextScale(trials, Number(shape.options.workers), { least: minScale, most: maxScale });
  }
}

/** Assumes that load divides evenly, and that more workers or hosts perform like those tried. */
function needsOf(
  shape: LoadShape,
  trials: readonly CalibrationTrial[],
  triedWorkers: number,
): Calibration['needs'] {
  const { best } = bracket(trials);
  if (best === undefined) return null;
  const share = shape.eventsPerS / best.events_per_s;
  // A pass at the planned load may fall a little short of its mean rate by chance.
  const isDemonstrated = best.scale >= 1 && share * HEADROOM <= 1;
  const workers = Math.ceil(triedWorkers * (isDemonstrated ? Math.min(1, share) : share));
  const workersPerHost = Math.max(triedWorkers, defaultWorkers());
  const hosts = Math.ceil(Math.max(workers / workersPerHost, shape.concurrency / shape.maxOpen));
  return { workers: Math.max(workers, hosts), hosts, extrapolated: true };
}

function plannedOf(shape: LoadShape, settings: CalibrateSettings): Calibration['planned'] {
  const { target, workload } = shape.plan;
  return {
    streamed: target.stream,
    input_tokens: workload.inputTokens,
    output_tokens: workload.outputTokens,
    itl_ms: settings.itlMs,
    requests_per_s: shape.requestsPerS,
    events_per_s: shape.eventsPerS,
    concurrency: shape.concurrency,
  };
}

async function timestampSource(plan: Plan, notifier: Notifier): Promise<TimestampSource> {
  const { reader, fallbackReason, close } = await openReader(plan.timestamps);
  close();
  if (fallbackReason) notifier.note(`Replies are timed in user space, because ${fallbackReason}.`);
  return reader.source;
}

/** Fails before any load if the existing calibration file must not be overwritten. */
async function checkReplaceable(path: string): Promise<void> {
  await readCalibration(path).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    const fix = 'Nothing was changed. Remove the file, or set LOADGEN_CACHE to another folder.';
    throw new UserError(error.code, { problem: error.problem, evidence: error.evidence, fix });
  });
}

async function trySaving(path: string, result: Calibration, notifier: Notifier): Promise<boolean> {
  try {
    await saveCalibration(path, result);
    return true;
  } catch (error) {
    const message = `The calibration could not be saved: ${printable(errorMessage(error))}. Set LOADGEN_CACHE to a folder that can be written.`;
    notifier.warn({ code: 'calibration-not-saved', message });
    return false;
  }
}

/** Runs the planned load against a simulator. `path` is null if the result was not saved. */
export async function calibrate(
  options: RunOptions,
  settings: CalibrateSettings,
  { notifier, signal }: CalibrationHooks,
): Promise<{ result: Calibration; path: string | null }> {
  const shape = await readShape(shapeOnly(options, notifier), settings, notifier, signal);
  const workers = Number(shape.options.workers);
  const host = calibratedHost(hostFacts(workers, SINGLE_SHARD));
  const timestamps = await timestampSource(shape.plan, notifier);
  const path = calibrationFile(host, shape.plan.target.stream, timestamps);
  await checkReplaceable(path);

  const criteria = {
    maxErrorMs: settings.maxErrorMs,
    judgesLag: shape.rate !== null,
    sharedCpus: settings.url === null ? host.cpus : null,
  };
  const simulator = await SimulatorClient.open(settings);
  const trials: CalibrationTrial[] = [];
  let status: Calibration['status'] = 'complete';
  try {
    await runTrials({ shape, settings, criteria, notifier, signal }, simulator, trials);
  } catch (error) {
    if (trials.length === 0) throw error;
    status = 'partial';
    const message = printable(errorMessage(error));
    if (!signal.aborted) notifier.warn({ code: 'trial-failed', message });
  } finally {
    await simulator.close();
  }

  const result: Calibration = {
    format: CALIBRATION_FORMAT,
    status,
    measured_at: new Date().toISOString(),
    host,
    simulator_url: settings.url === null ? null : simulator.shownUrl,
    workers,
    timestamps,
    max_error_ms: settings.maxErrorMs,
    planned: plannedOf(shape, settings),
    trials,
    limit: limitOf(trials, workers),
    needs: needsOf(shape, trials, workers),
  };
  const shouldSave = status === 'complete' && result.limit !== null;
  return { result, path: shouldSave && (await trySaving(path, result, notifier)) ? path : null };
}
