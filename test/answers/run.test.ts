import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openRun } from '../../src/results/analysis/stored-run.js';
import { runDoubts } from '../../src/results/metrics/verdict.js';
import { rebuildRun } from '../../src/run/finish.js';
import { judgeTrial } from '../../src/study/capacity/judge.js';
import { runJson } from '../support/cli.js';
import { DONE, mockServer, sendStream, token } from '../support/mock-server.js';
import { startSim } from '../support/sim.js';

const CHECKED = ['--check-answers', '--check-share', '100%', '--slo', 'wrong_answers=0%'];

test('faults that begin under load are found, within the cap, and again from the records', async () => {
  const faults = ['garbage=30%', 'swapped=30%', 'loop=60%'].flatMap((fault) => ['--fault', fault]);
  const timing = ['--ttft', '1ms', '--itl', '0', '--slots', 1, '--per-request-metrics'];
  const sim = await startSim([...timing, ...faults, '--fault-above', 1]);
  const { code, summary, folder } = await runJson([
    ...['--url', sim.url, '--no-preflight', '--requests', 200, '--max-concurrency', 24],
    ...['--workers', 2, '--input-tokens', 8, '--output-tokens', 24, ...CHECKED],
  ]);

  const { answers, verdict, requests, ttft_breakdown_ms: parts } = summary;
  const stats = await sim.stats();
  expect(code).toBe(3);
  expect(verdict.findings).toContainEqual(
    expect.objectContaining({ code: 'bad-answers', severity: 'error' }),
  );
  expect(answers).toMatchObject({ checked: 200, replies: null, baseline: { wrong: 0 } });
  for (const flaw of ['wrong', 'garbage', 'looping', 'foreign'])
    expect(answers[flaw], flaw).toBeGreaterThan(0);
  expect([requests.due, requests.succeeded]).toEqual([200, 200]);
  expect(stats.requests).toBe(400 + answers.baseline.checked);
  expect(stats.peak_open).toBeLessThanOrEqual(24);
  expect(parts.server_prefill).toBeGreaterThanOrEqual(1);
  expect(parts.total).toBeCloseTo(summary.latency_ms.ttft_from_due.mean, 2);

  expect(runDoubts({ ...summary, slo: [] })).toContain('The server gave bad answers.');

  const trial = { run: await openRun(folder), summary, spanS: summary.duration_s, earlyStop: null };
  expect(await judgeTrial(trial)).toMatchObject({
    met: false,
    sure: true,
    binding: 'wrong_answers',
  });

  const histograms = readdirSync(folder, { recursive: true }).filter((name) =>
    name.endsWith('histograms.json'),
  );
  expect(histograms).toHaveLength(1);
  rmSync(join(folder, histograms[0]));
  expect(await rebuildRun(folder)).toMatchObject({ answers, ttft_breakdown_ms: parts });
});

test('a weak model that loops under ignore_eos is not accused', async () => {
  let asked = 0;
  const mock = await mockServer(({ body }, response) => {
    const [code] = /\d+/.exec(body.messages[0].content) ?? [];
    const answer = code && asked++ % 2 === 0 ? code : 'I do not know.';
    const text = body.ignore_eos ? 'again '.repeat(40) : answer;
    return sendStream(response, [token(text), DONE]);
  });
  const { code, summary } = await runJson([
    ...['--url', mock.url, '--model', 'm', '--no-preflight', '--requests', 40, ...CHECKED],
    ...['--max-concurrency', 4, '--extra-body', '{"max_tokens":2,"ignore_eos":true}'],
  ]);

  expect(code).toBe(0);
  expect(summary.answers).toMatchObject({ checked: 40, wrong: 20, looping: 0, foreign: 0 });
  expect(summary.verdict.findings.filter((it) => it.code.includes('answers'))).toEqual([]);
  const checks = mock.requests.filter(({ body }) => !body.ignore_eos);
  expect(new Set(checks.map(({ text }) => text)).size).toBe(checks.length);
  expect(checks.every(({ body }) => body.max_tokens === 48)).toBe(true);
});
