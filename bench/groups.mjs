// Peak memory of runs whose results have many groups: node bench/groups.mjs [requests]
// Each run is a fresh process of the CLI with one worker, up to and including its report.html.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { formatNumber, markdownTable } from './support/markdown.mjs';

const CLI = fileURLToPath(new URL('../dist/src/cli/main.js', import.meta.url));
const PRINT_PEAK = `data:text/javascript,process.on('exit', () =>
  process.stderr.write('peak kB ' + process.resourceUsage().maxRSS))`;
const RATE = 500;
const STAGES = 500;
const EVENT = `data: ${JSON.stringify({ choices: [{ delta: { content: 'a' } }] })}\n\n`;

/** Random delays spread the samples over many buckets, as a real server's do. */
function answer(request, response) {
  request.resume();
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const firstMs = Math.random() * 50;
  setTimeout(() => response.write(EVENT), firstMs);
  setTimeout(() => response.end(`${EVENT}data: [DONE]\n\n`), firstMs + 1 + Math.random() * 50);
}

async function startServer() {
  const server = createServer(answer).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  return `127.0.0.1:${server.address().port}`;
}

async function measure(flags) {
  const out = mkdtempSync(join(tmpdir(), 'loadgen-bench-'));
  const fixed = ['--no-preflight', '--workers', 1, '--output-tokens', 2, '--json', '--out', out];
  try {
    const args = ['--import', PRINT_PEAK, CLI, ...fixed, ...flags].map(String);
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, {
      maxBuffer: 1e9,
    });
    const peakMb = Number(/peak kB (\d+)$/.exec(stderr)[1]) / 1000;
    return { peakMb, succeeded: JSON.parse(stdout).requests.succeeded };
  } finally {
    rmSync(out, { recursive: true, force: true });
  }
}

const repeated = (flag, count, valueAt) =>
  Array.from({ length: count }, (_, index) => [flag, valueAt(index)]).flat();

const requests = Number(process.argv[2] ?? 5000);
const urls = await Promise.all(Array.from({ length: 200 }, startServer));
const [url, model] = [
  ['--url', urls[0]],
  ['--model', 'm'],
];
const load = ['--rate', RATE, '--requests', requests];
const stage = `${(requests / RATE / STAGES) * 1000}ms:${RATE}`;
const RUNS = {
  'One of each': [...url, ...model, ...load],
  '1,000 models': [...url, ...repeated('--model', 1000, (index) => `m${index}`), ...load],
  '500 stages': [...url, ...model, ...repeated('--stage', STAGES, () => stage)],
  '200 replicas': [...repeated('--url', urls.length, (index) => urls[index]), ...model, ...load],
};

const rows = [];
let baseMb;
for (const [name, flags] of Object.entries(RUNS)) {
  const { peakMb, succeeded } = await measure(flags);
  baseMb ??= peakMb;
  rows.push([name, ...[succeeded, peakMb, peakMb / baseMb].map(formatNumber)]);
}
console.log(markdownTable(['Groups', 'Succeeded', 'Peak memory, MB', 'Ratio'], rows));
