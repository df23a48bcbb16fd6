import { cpSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../dist/src/index.js';
import { mergeRuns } from '../../src/cluster/merge.js';
import { readRequests } from '../../src/compat/requests.js';
import { UserError } from '../../src/core/errors.js';
import { compareSides } from '../../src/report/compare/compare.js';
import { writeRunPage } from '../../src/report/run-page.js';
import { readJournal, storedJournalEntry } from '../../src/results/store/blocks.js';
import { encodeEntry } from '../../src/results/store/log-file.js';
import { readPlan } from '../../src/results/store/run-folder.js';
import { openSummary } from '../../src/run/finish.js';
import { FIXTURES, readJson, readText, released } from '../release/fixtures.js';
import { cli, scratch } from '../support/cli.js';
import { DONE, mockServer, sendStream, token } from '../support/mock-server.js';

const WORKER = 'parts/0/worker-0.msgpack';
const HISTOGRAMS = 'parts/0/histograms.json';
const JOURNAL = 'parts/0/schedule.msgpack';
const WHOLE = { due: 16, succeeded: 15, failed: 1, cancelled: 0, unsent: 0 };

const codesOf = (summary) => summary.verdict.findings.map(({ code }) => code);
const edit = (path, change) => writeFileSync(path, change(readFileSync(path)));

function runWithout(...names) {
  const folder = released('run');
  for (const name of names) rmSync(join(folder, name), { recursive: true });
  return folder;
}

async function editJournal(folder, change) {
  let last = {};
  for await (const entry of readJournal({ path: join(folder, 'parts/0') })) last = entry;
  writeFileSync(join(folder, JOURNAL), encodeEntry(storedJournalEntry(change(last))));
}

const DAMAGES = {
  deleted: (path) => rmSync(path),
  emptied: (path) => truncateSync(path),
  cut: (path) => edit(path, (bytes) => bytes.subarray(0, bytes.length / 2)),
  zeroed: (path) => edit(path, (bytes) => bytes.fill(0, 20, 40)),
  replaced: (path) => writeFileSync(path, '{"format":1,"all":1,"shard":1,"target":1,"seed":1}'),
};
const FILES = ['plan.json', 'summary.json', 'parts/0/host.json', HISTOGRAMS, JOURNAL, WORKER];

/** The result, or null if it was refused with an explanation. */
const unlessRefused = (work) =>
  work.catch((error) => (error instanceof UserError ? null : Promise.reject(error)));

test.each(FILES)('damage to %s gives the whole run, or is reported', async (name) => {
  for (const [kind, damage] of Object.entries(DAMAGES)) {
    const folder = runWithout(...(name === 'summary.json' ? [] : ['summary.json']));
    damage(join(folder, name));

    const requests = await unlessRefused(readRequests(folder));
    if (requests !== null) expect(requests, kind).toHaveLength(16);

    const merged = await unlessRefused(mergeRuns([folder], join(scratch(), 'out')));
    const opened = await unlessRefused(openSummary(folder));
    if (opened !== null) await writeRunPage(folder, opened);
    for (const summary of [merged?.summary, opened].filter(Boolean)) {
      const isReported = codesOf(summary).some((code) => code.startsWith('records-'));
      if (!isReported) expect(summary.requests, kind).toEqual(WHOLE);
      if (!isReported && summary.status !== 'complete') expect(summary.stop_cause).toBe('crashed');
      expect(summary.requests.cancelled, kind).toBe(0);
    }
  }
});

test('counts the requests of lost records as lost, until the records are restored', async () => {
  const folder = runWithout('summary.json', HISTOGRAMS);
  truncateSync(join(folder, WORKER), 30);

  const summary = await openSummary(folder);
  expect(summary.requests).toEqual({ ...WHOLE, succeeded: 0, failed: 0, lost: 16 });
  expect([summary.status, summary.stop_cause]).toEqual(['partial', 'records-lost']);
  expect(summary.not_measured['throughput.requests_per_s']).toBe('Some records are lost');

  cpSync(join(FIXTURES, 'run', WORKER), join(folder, WORKER));
  expect(await openSummary(folder)).toMatchObject({ status: 'complete', requests: WHOLE });
});

test("tells a killed run's open requests from those whose records a full disk lost", async () => {
  const folder = runWithout('summary.json', HISTOGRAMS);
  await editJournal(folder, ({ end, ...last }) => ({ ...last, atUs: 60e6, started: 116, open: 7 }));

  expect((await openSummary(folder)).requests).toEqual({
    ...WHOLE,
    due: 116,
    cancelled: 7,
    lost: 93,
  });
});

test('takes no request that the end of the drain overtook for a lost record', async () => {
  for (const change of [
    { open: 3, end: { stop: null, diskTrouble: null } },
    { end: { stop: null, diskTrouble: null, recorded: 16 } },
  ]) {
    const folder = runWithout('summary.json', HISTOGRAMS);
    await editJournal(folder, (last) => ({ ...last, started: 19, ...change }));

    expect(await readRequests(folder)).toHaveLength(16);
    expect((await openSummary(folder)).requests).toEqual({ ...WHOLE, due: 19, cancelled: 3 });
  }
});

test('counts from the histograms when only records are gone, and analyses nothing', async () => {
  const summary = await openSummary(runWithout('summary.json', WORKER));
  expect([summary.requests, summary.steady_state]).toEqual([WHOLE, undefined]);
  expect(codesOf(summary)).toContain('records-lost');
});

test('rebuilds a cut summary and cut histograms, and keeps the old summary', async () => {
  const folder = released('run');
  const { latency_ms } = readJson(folder, 'summary.json');
  for (const name of ['summary.json', HISTOGRAMS]) DAMAGES.cut(join(folder, name));
  const cut = readText(folder, 'summary.json');

  const summary = await openSummary(folder);
  expect(summary).toMatchObject({ status: 'complete', requests: WHOLE, latency_ms });
  expect(codesOf(summary).filter((code) => code === 'summary-rebuilt')).toHaveLength(2);
  expect(readText(folder, 'summary.json.damaged')).toBe(cut);
});

test('gives no server metrics from a corrupt file of scrapes', async () => {
  const folder = released('run-metrics');
  rmSync(join(folder, 'summary.json'));
  edit(join(folder, 'server-metrics.msgpack'), (bytes) => bytes.fill(0, bytes.length - 20));

  const summary = await openSummary(folder);
  expect([summary.server_metrics, codesOf(summary).at(-1)]).toEqual([undefined, 'scrape-failed']);
});

test('never replaces a summary when the records are gone', async () => {
  const damaged = runWithout('parts');
  DAMAGES.cut(join(damaged, 'summary.json'));
  await expect(openSummary(damaged)).rejects.toThrow('no records to rebuild it from');

  const killed = released('run-killed');
  const { requests } = await openSummary(killed);
  rmSync(join(killed, 'parts'), { recursive: true });
  expect((await openSummary(killed)).requests).toEqual(requests);
});

test('ignores copies of a shard, a worker file and a repeat, and names them', async () => {
  const folder = runWithout('summary.json', HISTOGRAMS);
  for (const copy of ['parts/0 copy', 'parts/1']) {
    cpSync(join(folder, 'parts/0'), join(folder, copy), { recursive: true });
  }
  cpSync(join(folder, WORKER), join(folder, 'parts/0/worker-1.msgpack'));
  writeFileSync(join(folder, 'parts/.DS_Store'), '');
  expect((await openSummary(folder)).requests).toEqual(WHOLE);
  expect(await readRequests(folder)).toHaveLength(16);

  const group = scratch();
  for (const name of ['run-1', 'run-1 copy'])
    cpSync(folder, join(group, name), { recursive: true });
  const { stderr } = await cli(['compare', group, released('run')]);
  for (const name of ['parts/0 copy', 'parts/1', 'worker-1.msgpack', 'run-1 copy']) {
    expect(stderr).toContain(`${name} is ignored`);
  }
  expect(stderr).not.toContain('.DS_Store');
});

test('a comparison is not gated on a run whose records are lost', async () => {
  const sideOf = async (folder) => ({
    name: folder,
    runs: [{ folder, plan: await readPlan(folder), summary: await openSummary(folder) }],
  });
  const whole = await sideOf(released('run'));
  for (const gone of [[WORKER], [WORKER, HISTOGRAMS, 'summary.json']]) {
    const damaged = await sideOf(runWithout(...gone));
    await expect(compareSides([damaged, whole], 0.05)).rejects.toThrow('cannot be judged');
  }
});

test('an export fails when a worker file is missing', async () => {
  const { code, stderr } = await cli(['export', runWithout(WORKER)]);
  expect(code).toBe(1);
  expect(stderr).toMatch(
    /only 0 could be read. \[records-lost\]\n +parts\/0\/worker-0.msgpack is missing/,
  );
});

test.skipIf(!existsSync('/dev/full'))('exits with 1 when stdout is full or fills', async () => {
  const under = (script) => ({ prefix: ['bash', '-c', script, 'bash'] });
  const results = await Promise.all([
    cli(['export', released('run')], under('exec "$@" > /dev/full')),
    cli(['--help'], under('trap "" XFSZ; ulimit -f 1; exec "$@" > help.txt')),
  ]);
  for (const { code, stderr } of results) {
    expect([code, stderr.match(/^error: .* be written/gm)?.length]).toEqual([1, 1]);
  }
});

test("the library's run writes the report", async () => {
  const { url } = await mockServer((_, response) => sendStream(response, [token('a'), DONE]));
  const options = { url, model: 'm', preflight: false, requests: 2, workers: 1, out: scratch() };
  const { folder } = await run(options);
  expect(readText(folder, 'report.html')).toContain('</html>');
});
