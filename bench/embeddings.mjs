// Large embedding replies on one worker: node bench/embeddings.mjs [--scale 1]
// The peer is the same run through a module that parses each reply in full.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { startSimulator } from '../dist/src/sim/launch.js';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { LOADGEN } from './support/paths.mjs';

const { values } = parseArgs({ options: { scale: { type: 'string', default: '1' } } });
const RATE = 500 * Number(values.scale);
const SECONDS = Math.max(3, 20 * Number(values.scale));
const [BATCH, DIMENSIONS] = [16, 1024];

const FULL_PARSE = `export default {
  framing: 'json',
  task: 'embeddings',
  encode: (turn) => ({
    path: '/v1/embeddings',
    body: JSON.stringify({ input: turn.messages.map((message) => message.content) }),
  }),
  decode: (frame, reply) => reply.results(JSON.parse(frame).data.length, reply.turn.messages.length),
};`;

const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-'));
const simulator = await startSimulator(['--ttft', '20ms', '--itl', '0']);

async function measure(name, backend, encoding) {
  const body = JSON.stringify({ dimensions: DIMENSIONS, encoding_format: encoding });
  const args = [
    ...[LOADGEN, '--url', simulator.url, '--backend', backend, '--extra-body', body],
    ...['--batch-size', BATCH, '--input-tokens', 64, '--rate', RATE, '--duration', `${SECONDS}s`],
    ...['--workers', 1, '--json', '--out', join(folder, name)],
  ];
  // A run that is client-limited exits with an error, and still has a summary.
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args.map(String)).catch(
    (error) => error,
  );
  if (!stdout) throw new Error(stderr);
  return { name, ...JSON.parse(stdout) };
}

try {
  const module = join(folder, 'full-parse.mjs');
  writeFileSync(module, FULL_PARSE);
  const runs = [
    await measure('JSON.parse', module, 'float'),
    await measure('loadgen', 'openai-embeddings', 'float'),
    await measure('loadgen, base64', 'openai-embeddings', 'base64'),
  ];

  const cpuMs = ({ client, requests }) => (1000 * client.cpu_s) / requests.succeeded;
  const rows = runs.map((run) => [
    run.name,
    ...[run.requests.succeeded, cpuMs(run), cpuMs(run) / cpuMs(runs[0])].map(formatNumber),
    formatNumber(run.latency_ms.send_lag.p99),
    run.verdict.findings.some(({ code }) => code === 'client-limited') ? 'yes' : 'no',
  ]);
  const headings = [
    'Client',
    'Succeeded',
    'CPU ms a request',
    'Ratio',
    'Send lag p99, ms',
    'Client-limited',
  ];
  console.log(`${RATE} requests/s, each for ${BATCH} vectors of ${DIMENSIONS} numbers\n`);
  console.log(markdownTable(headings, rows));
} finally {
  await simulator.stop();
  rmSync(folder, { recursive: true, force: true });
}
