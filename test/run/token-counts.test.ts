import { expect, test } from 'vitest';
import { exportedRows, runJson } from '../support/cli.js';
import { DONE, event, mockServer, sendStream, token, usage } from '../support/mock-server.js';

const codes = ({ verdict }) => verdict.findings.map(({ code }) => code);
const LOAD = ['--requests', 2, '--workers', 1, '--input-tokens', 8];

test('each of several choices is timed alone, and hidden reasoning is only counted', async () => {
  const server = await mockServer(
    ({ body: { n, max_tokens } }, response) => {
      const shown = Math.min(max_tokens, 5);
      const steps = Array.from({ length: shown * n }, (_, at) => [
        Math.floor(at / n) * 20,
        event({ choices: [{ index: at % n, delta: { content: ' word' } }] }),
      ]);
      const counts = {
        completion_tokens: max_tokens * n,
        completion_tokens_details: { reasoning_tokens: (max_tokens - shown) * n },
      };
      return sendStream(response, [...steps, event({ choices: [], usage: counts }), DONE]);
    },
    { models: ['m'] },
  );
  const flags = ['--extra-body', '{"n":4}', '--output-tokens', 50, '--record-events'];
  const { summary, folder } = await runJson(['--url', server.url, ...flags, ...LOAD]);

  expect(summary.tokens).toMatchObject({ output: 400, reasoning: 360, asked: 400 });
  expect(summary.latency_ms.itl?.count ?? 0).toBeLessThanOrEqual(2 * 4 * 4);
  for (const code of ['output-limit-ignored', 'long-outputs', 'packed-events', 'tpot-unmeasured']) {
    expect(codes(summary)).not.toContain(code);
  }
  for (const row of await exportedRows(folder)) {
    expect(row).toMatchObject({ choices: 4, reasoning_tokens: 180, events: 20 });
    // An untimed event has the time of the next timed one, which shared its read.
    const timesMs = row.event_times_ms.map((_, at, all) => all.slice(at).find((ms) => ms !== null));
    const spansMs = [0, 1, 2, 3].map((choice) => timesMs[16 + choice] - timesMs[choice]);
    expect(row.tpot_ms).toBeCloseTo(spansMs.reduce((sum, ms) => sum + ms) / 16, 2);
  }
});

test('a count that the events cannot hold gives no TPOT, a reason, and no pass', async () => {
  const steps = [token('a'), [20, token('b')], usage(100), DONE];
  const server = await mockServer((_, response) => sendStream(response, steps));
  const flags = ['--no-preflight', '--model', 'm', '--slo', 'tpot.p50=5s'];
  const { code, summary } = await runJson(['--url', server.url, ...flags, ...LOAD]);

  expect(summary.latency_ms.tpot).toBeNull();
  expect(summary.not_measured['latency_ms.tpot']).toContain('in 2 streams, an unknown number');
  expect(summary.not_measured['tokens.reasoning']).toContain('did not report');
  expect(codes(summary)).toContain('tpot-unmeasured');
  expect([summary.slo[0].met, summary.gate.outcome, code]).toEqual([false, 'inconclusive', 3]);
});
