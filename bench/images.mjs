// One 1024x1024 JPEG in each request, at 100 requests/s: node bench/images.mjs --help
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { modelFolder } from '../test/real/model.js';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { toFlags } from './support/native.mjs';
import { LOADGEN } from './support/paths.mjs';
import { measureProcess } from './support/process.mjs';
import { NO_TELEMETRY } from './support/python.mjs';
import { MODEL, startServer } from './support/server.mjs';
import { percentile } from './support/statistics.mjs';
import { findVllmBench } from './support/vllm-bench.mjs';

const RATE = 100;
const REQUESTS = 3000;
const SIDE = 1024;
const TOKENS = { input: 128, output: 128 };
/** About 400 requests are open at once. */
const SERVER = { ttftMs: 200, itlMs: 30 };

const options = new Command('bench:images')
  .option('--scale <factor>', `multiplies the ${REQUESTS} requests`, Number, 1)
  .option('--vllm-bench <file>', "a release build of vllm-bench (default: the one in vLLM's wheel)")
  .option('--no-peer', 'run loadgen alone')
  .option('--client-core <n>', "the client's core", '0')
  .option('--server-core <n>', "the server's core", '1')
  .parse()
  .opts();
const requests = Math.ceil(REQUESTS * options.scale);

function loadgenCommand(url, folder) {
  const flags = {
    url,
    model: MODEL,
    rate: RATE,
    arrival: 'constant',
    requests,
    'image-size': `${SIDE}x${SIDE}`,
    'input-tokens': TOKENS.input,
    'output-tokens': TOKENS.output,
    'no-preflight': true,
    out: join(folder, 'run'),
  };
  return [process.execPath, [LOADGEN, ...toFlags(flags)]];
}

async function vllmBenchCommand(url) {
  const flags = {
    backend: 'openai-chat',
    'base-url': url,
    endpoint: '/v1/chat/completions',
    model: MODEL,
    tokenizer: await modelFolder(),
    'dataset-name': 'random-mm',
    'random-mm-bucket-config': `{(${SIDE}, ${SIDE}, 1): 1.0}`,
    'random-input-len': TOKENS.input,
    'random-output-len': TOKENS.output,
    'num-prompts': requests,
    'request-rate': RATE,
    burstiness: 'inf',
    'disable-tqdm': true,
  };
  const { program, args } = await findVllmBench(options.vllmBench);
  return [program, [...args, ...toFlags(flags)]];
}

/** How late each request reached the server, against an even schedule through the earliest. */
function latenessMs(arrivalsUs) {
  const offsets = arrivalsUs.map((atUs, index) => atUs / 1000 - (index * 1000) / RATE);
  const earliest = offsets.reduce((least, offset) => Math.min(least, offset));
  return offsets.map((offset) => offset - earliest);
}

async function measure(commandFor) {
  const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-'));
  const server = await startServer({ ...SERVER, core: options.serverCore });
  const settings = { core: options.clientCore, cwd: folder, env: NO_TELEMETRY };
  const usage = await measureProcess(...(await commandFor(server.url, folder)), settings);
  const rows = await server.stop();
  rmSync(folder, { recursive: true, force: true });
  if (usage.exitCode !== 0) throw new Error(`The client failed:\n${usage.stderr.slice(-2000)}`);

  const arrivalsUs = rows.map((row) => row.arrivedUs).sort((one, other) => one - other);
  const measured = arrivalsUs.slice(-requests);
  const late = latenessMs(measured);
  return {
    Requests: measured.length,
    'Late, p50 ms': percentile(late, 50),
    'Late, p99 ms': percentile(late, 99),
    'First request, s': (measured[0] - usage.startedUs) / 1e6,
    'CPU, s': usage.cpuSeconds,
    'Peak memory, MB': usage.peakMemoryMb,
  };
}

const own = await measure(loadgenCommand);
const peer = options.peer && (await measure(vllmBenchCommand));
const rows = Object.entries(own).map(([name, value]) => {
  const figures = peer ? [value, peer[name], value / peer[name]] : [value];
  return [name, ...figures.map(formatNumber)];
});
console.log(markdownTable(['', 'loadgen', ...(peer ? ['vllm-bench', 'Ratio'] : [])], rows));
