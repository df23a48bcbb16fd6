/**
 * Start-up time and memory with a large ShareGPT file, compared with `vllm bench serve`;
 * and whether a trace ten times as long replays in the same memory. `--only sharegpt` or
 * `--only trace` runs one half, and `--scale` shrinks the files and the runs.
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { modelFolder } from '../test/real/model.js';
import { writeShareGpt, writeTrace } from './datasets.files.mjs';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { toFlags } from './support/native.mjs';
import { LOADGEN } from './support/paths.mjs';
import { measureProcess } from './support/process.mjs';
import { NO_TELEMETRY, pythonEnvironment } from './support/python.mjs';
import { MODEL, startServer } from './support/server.mjs';

const { values } = parseArgs({
  options: {
    scale: { type: 'string', default: '1' },
    only: { type: 'string' },
    tokenizer: { type: 'string' },
  },
});
const scaled = (full) => Math.ceil(full * Number(values.scale));

/** More than any client's probes. Start-up is timed to the last of them, then the run is stopped. */
const FIRST_REQUESTS = 20;
/** The limits that vLLM applies to ShareGPT, so that both look at as many rows. */
const VLLM_FILTERS = ['input=4..1024', 'output=4..', 'total=..2048'];
const TRACE_RATE = 20_000;

const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-datasets-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
const env = { ...NO_TELEMETRY, LOADGEN_CACHE: join(folder, 'cache') };
let runs = 0;

function loadgen(url, flags, rest = []) {
  const all = toFlags({ url, ...flags, json: true, out: join(folder, `run-${++runs}`) });
  return [process.execPath, [LOADGEN, ...all, ...rest]];
}

async function timeStart(name, command) {
  console.error(`ShareGPT: ${name}`);
  const server = await startServer({ ttftMs: 1, itlMs: 0.01, stopAfter: FIRST_REQUESTS });
  const over = new AbortController();
  server.closed.then(() => over.abort());
  const settings = { cwd: folder, env, signal: over.signal };
  const usage = await measureProcess(...command(server.url), settings).finally(server.stop);
  const arrivals = (await server.stop()).map((request) => request.arrivedUs);
  if (arrivals.length < FIRST_REQUESTS) throw new Error(`${name} did not start:\n${usage.stderr}`);
  return { name, seconds: (Math.max(...arrivals) - usage.startedUs) / 1e6, ...usage };
}

async function shareGptTable() {
  const [dataset, requests] = [join(folder, 'sharegpt.json'), scaled(8000)];
  const tokenizer = values.tokenizer ?? (await modelFolder());
  const vllm = await pythonEnvironment('vllm');
  writeShareGpt(dataset, scaled(650e6));

  const filters = VLLM_FILTERS.flatMap((filter) => ['--dataset-filter', filter]);
  const ours = (seed) => (url) =>
    loadgen(url, { dataset, tokenizer, requests, rate: 200, seed }, filters);
  const theirs = (url) => {
    const target = { backend: 'openai-chat', 'base-url': url, endpoint: '/v1/chat/completions' };
    const data = { 'dataset-name': 'sharegpt', 'dataset-path': dataset, 'num-prompts': requests };
    const flags = toFlags({ ...target, model: MODEL, tokenizer, ...data, 'request-rate': 200 });
    return [join(vllm.bin, 'vllm'), ['bench', 'serve', ...flags]];
  };

  const peer = await timeStart(`vllm bench serve ${vllm.version}`, theirs);
  const rows = [
    await timeStart('loadgen, empty cache', ours(1)),
    await timeStart('loadgen, again', ours(1)),
    await timeStart('loadgen, again with another seed', ours(2)),
    peer,
  ];
  const title = `${scaled(650)} MB of ShareGPT, ${formatNumber(requests)} requests`;
  return markdownTable(
    [title, `Seconds to request ${FIRST_REQUESTS}`, 'Share of the peer', 'Peak memory (MB)'],
    rows.map(({ name, seconds, peakMemoryMb }) => [
      name,
      ...[seconds, seconds / peer.seconds, peakMemoryMb].map(formatNumber),
    ]),
  );
}

/** Arrivals outpace sending, so that the backlog behind the concurrency cap is measured too. */
async function replay(rows) {
  console.error(`Trace: ${formatNumber(rows)} rows`);
  const dataset = join(folder, `trace-${rows}.csv`);
  writeTrace(dataset, rows, TRACE_RATE);
  const dryRun = [LOADGEN, '--dataset', dataset, '--dry-run', '--requests', '1'];
  const reading = await measureProcess(process.execPath, dryRun, { cwd: folder, env });

  const server = await startServer({ ttftMs: 0, itlMs: 0 });
  const command = loadgen(server.url, { dataset, 'max-concurrency': 64, workers: 1 });
  const usage = await measureProcess(...command, { cwd: folder, env }).finally(server.stop);
  const succeeded = usage.exitCode === 0 ? JSON.parse(usage.stdout).requests.succeeded : 0;
  if (succeeded !== rows) throw new Error(`${succeeded} of ${rows} succeeded:\n${usage.stderr}`);
  return { rows, reading, ...usage };
}

async function traceTable() {
  const short = await replay(scaled(100_000));
  const long = await replay(scaled(1_000_000));
  return markdownTable(
    ['Trace rows', 'First read (s)', 'Its memory (MB)', 'Replay memory (MB)', 'Times the shorter'],
    [short, long].map(({ rows, reading, peakMemoryMb }) => {
      const replayed = [peakMemoryMb, peakMemoryMb / short.peakMemoryMb];
      return [rows, reading.wallSeconds, reading.peakMemoryMb, ...replayed].map(formatNumber);
    }),
  );
}

const TABLES = { sharegpt: shareGptTable, trace: traceTable };
if (values.only !== undefined && !(values.only in TABLES)) {
  throw new Error('--only takes sharegpt or trace.');
}
for (const [name, table] of Object.entries(TABLES)) {
  if ((values.only ?? name) === name) console.log(`${await table()}\n`);
}
