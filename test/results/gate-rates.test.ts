/** How often the gates are wrong on modelled queues. `npm run check:compare` runs more trials. */
import { expect, test } from 'vitest';
import { gateOutcomes, MODELS } from './modelled-pairs.js';
import { queueRun, summarized } from './modelled-run.js';

const IS_FULL = process.env.GATE_TRIALS !== undefined;
const TRIALS = Number(process.env.GATE_TRIALS ?? 3);
const SLOW = { timeout: 900_000 };
/** The stated level of 5%, and two standard errors of a count this small. */
const mostWrong = (trials) => 0.05 * trials + 2 * Math.sqrt(0.05 * 0.95 * trials);

const SIZES = [
  { repeats: 1, requests: 200 },
  { repeats: 1, requests: 2000 },
  ...(IS_FULL ? [{ repeats: 3, requests: 2000 }] : []),
];
const CASES = Object.keys(MODELS).flatMap((model) => SIZES.map((size) => ({ model, ...size })));

test.each(CASES)(
  'compare: $model, $repeats × $requests requests',
  SLOW,
  async ({ model, ...size }) => {
    const counts = await gateOutcomes(MODELS[model], { ...size, pairs: TRIALS });
    if (IS_FULL) console.log('compare', model, JSON.stringify({ ...size, ...counts }));

    expect(counts['no change'].fail).toBeLessThanOrEqual(mostWrong(TRIALS));
    expect(counts['12% slower'].pass).toBeLessThanOrEqual(mostWrong(TRIALS));
    expect(counts.outage.fail).toBe(TRIALS);
    if (size.requests > 200) expect(counts['12% slower'].fail).toBeGreaterThan(TRIALS / 2);
  },
);

test.each(Object.keys(MODELS))('an SLO: %s', SLOW, async (model) => {
  const long = queueRun({ ...MODELS[model], requests: IS_FULL ? 400_000 : 20_000, seed: 1e6 });
  const ttftsUs = Float64Array.from(
    long.blocks()[0].records,
    (one) => one.firstUs - one.dueUs,
  ).sort();
  const trueMs = (share) => ttftsUs[Math.floor(ttftsUs.length * share)] / 1000;
  const limits = { violated: trueMs(0.98), held: 3 * trueMs(0.99) };

  for (const requests of [200, 2000]) {
    const counts = {
      violated: { pass: 0, inconclusive: 0, fail: 0 },
      held: { pass: 0, inconclusive: 0, fail: 0 },
    };
    for (let seed = 0; seed < TRIALS; seed++) {
      const run = queueRun({ ...MODELS[model], requests, seed });
      for (const [name, limitMs] of Object.entries(limits)) {
        const { summary } = await summarized(run, { slo: `ttft.p99=${limitMs}ms` });
        counts[name][summary.gate.outcome]++;
      }
    }
    if (IS_FULL) console.log('slo', model, JSON.stringify({ requests, ...counts }));

    expect(counts.violated.pass).toBeLessThanOrEqual(mostWrong(TRIALS));
    expect(counts.held.fail).toBeLessThanOrEqual(mostWrong(TRIALS));
    if (requests > 200) expect(counts.held.pass).toBeGreaterThan(TRIALS / 2);
  }
});
