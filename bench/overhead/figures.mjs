/** Compares a client's reported timings with the server's log. Nothing here depends on the client. */
import { gapsBetween, mean, percentile, variation } from '../support/statistics.mjs';

const known = (values) => values.filter(Number.isFinite);

/** Requests that the client does not report, such as probes and warm-up, stay unmatched. */
function join(rows, truths) {
  // A probe may reuse a measured request's key. It comes earlier, so the later entry wins.
  const byKey = new Map(truths.map((truth) => [truth.key, truth]));
  const pairs = rows.map((row) => {
    const truth = row.key === undefined ? truths[row.serial] : byKey.get(row.key);
    if (!truth) throw new Error(`the server never saw request ${row.key ?? row.serial}`);
    return { row, truth };
  });

  if (pairs.length === 0) throw new Error('no request succeeded');
  if (new Set(pairs.map(({ truth }) => truth)).size < pairs.length) {
    throw new Error('two of its rows name the same request');
  }
  return pairs;
}

const trueTtftMs = (truth) => truth.writtenAfterUs[0] / 1000;
const trueGapsMs = (truth) => gapsBetween(truth.writtenAfterUs).map((gapUs) => gapUs / 1000);
const inOrder = (values) => values.toSorted((left, right) => left - right);

function perSecond(instantsMs) {
  const gapMs = mean(gapsBetween(inOrder(instantsMs)));
  return gapMs ? 1000 / gapMs : null;
}

/** Errors are absolute values, so that early and late ones cannot cancel out. */
function timingFigures(pairs, report) {
  const signedMs = pairs.map(({ row, truth }) => row.ttftMs - trueTtftMs(truth));
  const errorsMs = signedMs.map(Math.abs);
  const fromFirstByteMs = pairs.map(({ truth }, at) =>
    Math.abs(signedMs[at] - truth.uploadUs / 1000),
  );
  const tpotErrorsMs = pairs
    .filter(({ row }) => Number.isFinite(row.tpotMs))
    .map(({ row, truth }) => Math.abs(row.tpotMs - mean(trueGapsMs(truth))));
  const itlP99Ms =
    report.itlP99Ms ??
    percentile(
      pairs.flatMap(({ row }) => row.gapsMs ?? []),
      99,
    );
  const trueItlP99Ms = percentile(
    pairs.flatMap(({ truth }) => trueGapsMs(truth)),
    99,
  );
  const covered = pairs.flatMap(({ row }, index) =>
    Number.isFinite(row.boundMs) ? [errorsMs[index] <= row.boundMs ? 100 : 0] : [],
  );
  const boundsMs = known(pairs.map(({ row }) => row.boundMs));

  return {
    trueTtftMs: mean(pairs.map(({ truth }) => trueTtftMs(truth))),
    ttftBiasMs: mean(signedMs),
    ttftErrorMeanMs: mean(errorsMs),
    ttftErrorP50Ms: percentile(errorsMs, 50),
    ttftErrorP99Ms: percentile(errorsMs, 99),
    firstByteErrorMeanMs: mean(fromFirstByteMs),
    firstByteErrorP99Ms: percentile(fromFirstByteMs, 99),
    tpotErrorMeanMs: mean(tpotErrorsMs),
    trueItlP99Ms,
    itlP99ErrorMs: itlP99Ms === null ? null : itlP99Ms - trueItlP99Ms,
    sendLagP99Ms: percentile(known(pairs.map(({ row }) => row.sendLagMs)), 99),
    boundMeanMs: mean(boundsMs),
    boundP99Ms: percentile(boundsMs, 99),
    withinBoundPercent: mean(covered),
    sampledPercent: report.sampledPercent ?? null,
    clientLimited: report.clientLimited ?? null,
  };
}

function arrivalFigures(truths, usage) {
  const arrivalsMs = inOrder(truths.map((truth) => truth.arrivedUs / 1000));
  return {
    arrivedRps: perSecond(arrivalsMs),
    gapVariation: variation(gapsBetween(arrivalsMs)),
    peakStreams: truths.reduce((peak, truth) => Math.max(peak, truth.openStreams), 0),
    firstRequestSeconds: (arrivalsMs[0] - usage.startedUs / 1000) / 1000,
    promptWords: mean(truths.map((truth) => truth.promptWords)),
    kernelStampedPercent: mean(truths.map((truth) => (truth.kernelStamped ? 100 : 0))),
  };
}

export function figuresOf(load, report, truths, usage) {
  const pairs = join(report.rows, truths);
  const measured = pairs.map(({ truth }) => truth);
  const arrivals = arrivalFigures(measured, usage);
  const events = measured.reduce((sum, truth) => sum + truth.writtenAfterUs.length, 0);
  // A random schedule deviates from its nominal rate, which is not the client's error.
  const dueMs = known(pairs.map(({ row }) => row.dueMs));
  const scheduledRps = perSecond(dueMs) ?? load.rate;
  // A request that waits for the cap is due when it gets its slot.
  const clearedMs = known(pairs.map(({ row }) => row.clearedMs ?? row.dueMs));
  const scheduledVariation = variation(gapsBetween(inOrder(clearedMs)));

  return {
    succeeded: pairs.length,
    events,
    cpuSeconds: usage.cpuSeconds,
    cpuPerEventUs: (usage.cpuSeconds * 1e6) / events,
    peakMemoryMb: usage.peakMemoryMb,
    stolenPercent: usage.stolenPercent,
    rateErrorPercent: load.rate ? (arrivals.arrivedRps / scheduledRps - 1) * 100 : null,
    variationErrorPercent: scheduledVariation
      ? (arrivals.gapVariation / scheduledVariation - 1) * 100
      : null,
    ...arrivals,
    ...timingFigures(pairs, report),
  };
}

/** For a client stopped just after its load began. Probes go one at a time; the load overlaps. */
export function startupFiguresOf(truths, usage) {
  const measured = truths.slice(truths.findLastIndex((truth) => truth.openStreams === 1));
  if (measured.length < 2) throw new Error('the load never began');
  const { arrivedRps, firstRequestSeconds, promptWords } = arrivalFigures(measured, usage);
  return { arrivedRps, firstRequestSeconds, promptWords, peakMemoryMb: usage.peakMemoryMb };
}
