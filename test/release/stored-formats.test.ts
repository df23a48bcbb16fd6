// Checkpoints and the tune file are opened in studies.test.ts; the config file, the template and
// the module in requests.test.ts.
import { hash } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { cli, exportedRows, scratch } from '../support/cli.js';
import { expected, FIXTURES, readJson, readText, released } from './fixtures.js';

const report = async (folder) => JSON.parse((await cli(['report', folder, '--json'])).stdout);

test('a run folder of format 1 opens, exports, and is rebuilt from its records', async () => {
  const folder = released('run');
  const saved = readJson(folder, 'summary.json');
  const { requests, tokens, latency_ms, errors, by_turn } = saved;

  expect(await report(folder)).toMatchObject(saved);
  expect(await exportedRows(folder)).toHaveLength(requests.due - requests.unsent);
  for (const file of ['summary.json', 'parts/0/histograms.json']) {
    rmSync(join(folder, file));
    rmSync(join(folder, 'summary.json'), { force: true });
    expect(await report(folder)).toMatchObject({ requests, tokens, latency_ms, errors, by_turn });
  }
});

test('a finished sweep of format 1 gives its result again, and sends nothing', async () => {
  const folder = released('sweep');
  const saved = readJson(folder, 'result.json');

  const settings = ['--max-concurrency', '1,2', '--requests', 3, '--output-tokens', 2];
  const { stdout } = await cli(['sweep', ...settings, '--out', folder, '--json']);
  expect(JSON.parse(stdout).points).toMatchObject(saved.points);
});

/** A summary without its sentences, which may be reworded. */
function figuresOf(summary) {
  const isSentence = (key) => key === 'message' || key === 'not_measured';
  return JSON.parse(JSON.stringify(summary, (key, value) => (isSentence(key) ? undefined : value)));
}

test('a run that was killed is rebuilt as the release rebuilt it, citing a stored calibration', async () => {
  const cwd = scratch();
  const { hostname, cpu_model, cpus, node, loadgen } = readJson(FIXTURES, 'calibration.json').host;
  const key = hash('sha256', JSON.stringify([hostname, cpu_model, cpus, node, loadgen]));
  const path = join(cwd, '.cache/calibrations', `${key.slice(0, 16)}-streamed.json`);
  cpSync(join(FIXTURES, 'calibration.json'), path);

  const { stdout } = await cli(['report', released('run-killed'), '--json'], { cwd });
  const summary = JSON.parse(stdout);
  expect(summary).toMatchObject(figuresOf(expected('run-killed')));
  expect(summary.verdict.findings.map(({ code }) => code)).toContain('within-calibration');
});

test("a run's server metrics are rebuilt from its stored scrapes, and get an HTML report", async () => {
  const folder = released('run-metrics');
  const saved = readJson(folder, 'summary.json');
  rmSync(join(folder, 'summary.json'));

  expect(saved.server_metrics.output_tokens).toBeGreaterThan(0);
  expect(await report(folder)).toMatchObject(figuresOf(saved));
  expect(readText(folder, 'report.html')).toContain('</html>');
});

test('an export has every field and value that the release exported, events included', async () => {
  const folder = released('run-metrics');
  const rows = readText(FIXTURES, 'export.jsonl').trim().split('\n');
  expect(await exportedRows(folder)).toMatchObject(rows.map((row) => JSON.parse(row)));

  // New columns go last, since a script may read them by position.
  const saved = parse(readText(FIXTURES, 'export.csv'));
  const table = parse((await cli(['export', folder, '--format', 'csv'])).stdout);
  expect(table.map((row) => row.slice(0, saved[0].length))).toEqual(saved);
});
