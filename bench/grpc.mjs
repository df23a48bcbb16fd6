/**
 * Sets loadgen's gRPC path beside its HTTP path, and bare `node:http2` beside `@grpc/grpc-js`.
 * CPU includes start-up. The server is written in Node, so its own lateness is in every row's
 * error: compare the rows with each other, not with those of `npm run bench`.
 */
import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { parseJsonLines } from './support/json-lines.mjs';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { onCore, toFlags } from './support/native.mjs';
import { LOADGEN, PROJECT } from './support/paths.mjs';
import { measureProcess } from './support/process.mjs';
import { mean, percentile } from './support/statistics.mjs';

const { values } = parseArgs({
  options: {
    rate: { type: 'string', default: '100' },
    requests: { type: 'string', default: '1200' },
  },
});
const LOAD = { rate: Number(values.rate), requests: Number(values.requests) };
const PACE = { ttftMs: 100, itlMs: 20, tokens: 128 };
const [CLIENT_CORE, SERVER_CORE] = availableParallelism() > 1 ? [0, 1] : [];

function loadgen(backend, port) {
  return {
    name: `loadgen, \`${backend}\``,
    args(urls, folder) {
      const flags = {
        url: urls[port],
        backend,
        model: 'm',
        ...LOAD,
        arrival: 'constant',
        'output-tokens': PACE.tokens,
      };
      return [LOADGEN, ...toFlags({ ...flags, workers: 1, 'no-preflight': true, out: folder })];
    },
    rows(_stdout, folder) {
      const args = [LOADGEN, 'export', folder, '--format', 'jsonl'];
      const lines = execFileSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 2 ** 30 });
      return parseJsonLines(lines)
        .filter((record) => record.outcome === 'succeeded')
        .map((record) => ({ serial: record.input_tokens, ttftMs: record.ttft_ms }));
    },
  };
}

function bare(name, library) {
  return {
    name: `bare \`${name}\``,
    args: (urls) => [
      join(PROJECT, 'bench/grpc.client.mjs'),
      JSON.stringify({ library, url: urls.grpc, ...LOAD }),
    ],
    rows: (stdout) => JSON.parse(stdout),
  };
}

async function startServer() {
  const args = [join(PROJECT, 'bench/grpc.server.mjs'), JSON.stringify(PACE)];
  const child = spawn(...onCore(SERVER_CORE, process.execPath, args), {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const nextValue = async () => JSON.parse((await lines.next()).value);
  const stop = () => {
    child.stdin.end();
    return nextValue();
  };
  return { urls: await nextValue(), stop };
}

async function measure(client) {
  const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-grpc-'));
  try {
    const server = await startServer();
    const args = client.args(server.urls, folder);
    const usage = await measureProcess(process.execPath, args, { core: CLIENT_CORE });
    const trueTtftsMs = await server.stop();
    if (usage.exitCode !== 0) throw new Error(`${client.name} failed:\n${usage.stderr}`);

    const rows = client.rows(usage.stdout, folder);
    const errorsMs = rows.map((row) => Math.abs(row.ttftMs - trueTtftsMs[row.serial]));
    if (errorsMs.filter(Number.isFinite).length !== LOAD.requests) {
      throw new Error(`${client.name} did not time all ${LOAD.requests} requests.`);
    }
    const events = (trueTtftsMs.length - 1) * PACE.tokens;
    const figures = [
      (usage.cpuSeconds * 1e6) / events,
      mean(errorsMs),
      percentile(errorsMs, 99),
      usage.peakMemoryMb,
    ];
    return [client.name, ...figures.map(formatNumber)];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const CLIENTS = [
  loadgen('openai-chat', 'chat'),
  loadgen('triton-grpc', 'grpc'),
  bare('node:http2', 'http2'),
  bare('@grpc/grpc-js', 'grpc-js'),
];
const HEADINGS = [
  'Client',
  'CPU per event (µs)',
  'TTFT error mean (ms)',
  'TTFT error p99 (ms)',
  'Peak memory (MB)',
];

const rows = [];
for (const client of CLIENTS) {
  console.error(`Measuring ${client.name}`);
  rows.push(await measure(client));
}
console.log(
  `${LOAD.requests} requests at ${LOAD.rate}/s, each of ${PACE.tokens} tokens ${PACE.itlMs} ms apart.\n`,
);
console.log(markdownTable(HEADINGS, rows));
