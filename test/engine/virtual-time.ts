import { AdmissionController } from '../../src/engine/schedule/admission.js';
import { loadOf } from '../../src/options/load.js';
import { parseRunOptions } from '../../src/options/parse.js';

const ONLY_SHARD = { index: 0, count: 1 };

export function chat(turns, pauseUs) {
  const step = (_, turn) => ({ after: turn === 0 ? [] : [turn - 1], pauseUs, notBeforeUs: 0 });
  return { steps: Array.from({ length: turns }, step), maxPauseUs: Number.POSITIVE_INFINITY };
}

export function schedule(options, { seed = 1, turns = () => 1, shard = ONLY_SHARD, ...more } = {}) {
  const { thinkUs = 0, graph = (index) => chat(turns(index), thinkUs) } = more;
  return {
    load: loadOf(parseRunOptions(options), false),
    seed,
    shard,
    startGapUs: more.startGapUs,
    outline: { turns, graph, startUs: () => null },
  };
}

export const peakOf = (admission) => admission.concurrency.at(1e15).peakOpen;

/** Runs admission against a server with known service times, on a simulated clock. */
export function simulate(options, { serviceUs, horizonUs = 0, fails = () => false, ...more }) {
  const admission = new AdmissionController(schedule(options, more));
  const sent = [];
  let open = [];
  for (let nowUs = -(options.warmup ?? 0) * 1e6; !admission.isIdle(nowUs); ) {
    const admit = () => admission.admit(nowUs, nowUs + horizonUs);
    for (let next = admit(); next; next = admit()) {
      const endUs =
        next.clearedUs + (typeof serviceUs === 'function' ? serviceUs(next) : serviceUs);
      sent.push({ ...next, endUs, open: admission.open });
      open.push({ ...next, endUs, succeeded: !fails(next) });
    }
    nowUs = Math.min(admission.nextDeadlineUs(nowUs, horizonUs), ...open.map(({ endUs }) => endUs));
    for (const completion of open.filter(({ endUs }) => endUs <= nowUs))
      admission.release(completion);
    open = open.filter(({ endUs }) => endUs > nowUs);
  }
  return { admission, sent };
}
