import { expect, test } from 'vitest';
import { renderSummary } from '../../src/report/text.js';
import { evenRun, FAILED, record, runOf, summarized } from '../results/modelled-run.js';

async function textOf(run, options = {}, isVerbose = false) {
  const { summary, plan } = await summarized(run, options);
  const client = { ...summary.client, timestamps: 'kernel' };
  return renderSummary({ ...summary, client }, plan, isVerbose);
}

const labelsIn = (text) => text.match(/^\w+/gm);
const CLIENT_ROWS = ['ttft_from_due', 'cap_wait', 'connect', 'send_lag', 'Client'];

test('leads with the verdict, the latencies and the throughput', async () => {
  const labels = labelsIn(await textOf(evenRun(400)));

  expect(labels.slice(0, 5)).toEqual(['Verdict', 'Latency', 'ttft', 'tpot', 'e2e']);
  expect(labels.indexOf('Throughput')).toBeLessThan(labels.indexOf('Server'));
  expect(labels.filter((label) => CLIENT_ROWS.includes(label))).toEqual([]);
});

test('shows rows about the client when they matter, and all of them with -v', async () => {
  const capped = runOf(
    Array.from({ length: 200 }, (_, index) => {
      const sentUs = index * 60_000;
      return record(index * 50_000, sentUs, 100_000, { clearedUs: sentUs, sentUs });
    }),
  );
  const labels = labelsIn(await textOf(capped, { maxConcurrency: 2 }));

  expect(labels).toEqual(expect.arrayContaining(['cap_wait', 'ttft_from_due']));
  expect(labels).not.toContain('connect');
  expect(labelsIn(await textOf(evenRun(400), {}, true))).toEqual(
    expect.arrayContaining(CLIENT_ROWS),
  );
});

test('never words a miss or a failure as reassurance', async () => {
  const run = evenRun(400, (index) => index % 10 === 0 && FAILED);
  const text = await textOf(run, { slo: 'errors=1%' });

  expect(text).toMatch(/^Verdict +SLO MISSED: errors\. 40 of 400 requests did not succeed\./);
  expect(text).not.toContain('Trustworthy');
});
