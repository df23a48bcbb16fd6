import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { describeWorkload } from '../../src/report/plan-text.js';
import { chartsIn } from '../support/charts.js';
import { runJson } from '../support/cli.js';
import { startSim } from '../support/sim.js';

test("a run's page has its label, stages and SLO lines, and leads with a miss", async () => {
  const sim = await startSim(['--ttft', '30ms', '--itl', '2ms']);
  const label = '<b>A & B</b>';
  const { code, summary, folder } = await runJson([
    ...['--url', sim.url, '--label', label, '--input-tokens', 8, '--output-tokens', 4],
    ...['--stage', '300ms:20,name=calm', '--stage', '200ms:40,name=burst', '--arrival', 'constant'],
    ...['--slo', 'ttft.p90=10ms', '--slo', 'errors=1%', '--slo', 'tpot.p50=500s', '--workers', 1],
  ]);
  const page = readFileSync(join(folder, 'report.html'), 'utf8');
  const chartOf = (name) => chartsIn(page).find(({ title }) => title === name);
  const ttft = chartOf('Time to first token');

  expect([code, summary.label]).toEqual([3, label]);
  expect(page).toContain('&#60;b&#62;A &#38; B&#60;/b&#62;</h1>');
  expect(page).toContain('synthetic, 8 tokens in, 4 tokens out');
  expect(page).toMatch(/callout bad"><strong>[^<]*SLO MISSED/);
  expect(page).not.toContain('Trustworthy');

  expect(ttft.marks.map(({ x, label }) => `${x} ${label}`)).toEqual([
    '0 calm',
    '0.3 burst',
    '0.5 ',
  ]);
  expect(ttft.levels).toEqual([{ y: 10, label: 'SLO: ttft_from_due.p90 <= 10.0 ms' }]);
  expect(ttft.series.map(({ name }) => name)).toContain('p90 from due');
  expect(chartOf('Error rate').levels).toMatchObject([{ y: 1 }]);
  expect(chartOf('Time per output token').note).toContain('far above this chart');
});

test.for([
  [{ images: 2, imageSize: '640x480', audioSeconds: 2.5 }, 'images: 2 of 640×480, 2.5 s of audio'],
  [{ backend: 'openai-embeddings', batchSize: 8, inputTokens: 9 }, '9 tokens in, batches of 8'],
  [{ inputTokens: 'uniform:10:2000', turns: 3 }, '10 to 2,000 tokens in, 128 tokens out, 3 turns'],
])('a page describes the workload %j', async ([options, text]) => {
  expect(describeWorkload((await makePlan(options)).plan)).toContain(text);
});
