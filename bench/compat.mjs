/**
 * Gives one command line to a real tool and to loadgen, on one server under a light load, and
 * compares their request bodies, files and metrics. Name cases to run only those.
 */
import { execFile } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { modelFolder } from '../test/real/model.js';
import { startTriton } from '../test/real/triton-server.js';
import { CASES, shapeOf } from './compat.cases.mjs';
import { startRecordingServer } from './compat.server.mjs';
import { realAiperf, realGenaiPerf, realSglang, realVllm } from './compat.tools.mjs';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { LOADGEN, PROJECT } from './support/paths.mjs';
import { NO_TELEMETRY } from './support/python.mjs';

const TOLERANCE = 0.1;
const TIME_LIMIT_MS = 600_000;
const INSTALL = {
  vllm: realVllm,
  'genai-perf': realGenaiPerf,
  aiperf: realAiperf,
  sglang: realSglang,
};

async function runTool(job, side, { program, env, first = [] }, setting) {
  const cwd = join(PROJECT, 'artifacts/compat', job.name, side);
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd, { recursive: true });
  job.prepare?.(cwd);
  setting.bodies.length = 0;

  const args = [...first, ...job.line(setting).trim().split(/\s+/)];
  const environment = { ...process.env, ...NO_TELEMETRY, HF_HUB_OFFLINE: '1', ...env };
  const options = { cwd, env: environment, timeout: TIME_LIMIT_MS };
  const { stdout } = await promisify(execFile)(program, args, options);
  const { layouts, figures } = job.read(cwd, stdout);
  const compared = (key, value) => (job.uncomparedFields?.includes(key) ? undefined : value);
  const body = setting.bodies.slice(-1).map((last) => JSON.stringify(shapeOf(last), compared));
  return { layouts: { ...(body.length > 0 && { 'request body': body }), ...layouts }, figures };
}

function layoutRow(name, theirs, ours) {
  const isSame = theirs.join('\n') === ours.join('\n');
  const only = (list, other) => list.filter((item) => !other.includes(item)).join('; ') || '–';
  if (isSame) return [name, `${theirs.length} items`, 'the same', 'ok'];
  return [name, only(theirs, ours), only(ours, theirs), 'DIFFERS'];
}

function figureRow(name, theirs, ours) {
  const isClose = Math.abs(ours / theirs - 1) <= TOLERANCE;
  return [name, formatNumber(theirs), formatNumber(ours), isClose ? 'ok' : 'DIFFERS'];
}

async function compare(job, setting) {
  const tool = await INSTALL[job.tool]();
  const triton = job.needsTriton && (await startTriton({ models: ['ensemble'] }));
  try {
    const loadgen = { program: process.execPath, env: {}, first: [LOADGEN, job.tool] };
    const theirs = await runTool(job, 'real', tool, { ...setting, triton });
    const ours = await runTool(job, 'loadgen', loadgen, { ...setting, triton });
    const rowsOf = (kind, row) =>
      Object.entries(theirs[kind]).map(([name, value]) => row(name, value, ours[kind][name]));
    const rows = [...rowsOf('layouts', layoutRow), ...rowsOf('figures', figureRow)];
    console.log(
      `${markdownTable([job.name, `${job.tool} ${tool.version}`, 'loadgen', ''], rows)}\n`,
    );
    return rows.every((row) => row.at(-1) === 'ok');
  } finally {
    if (triton) await triton.stop();
  }
}

const names = process.argv.slice(2);
const unknown = names.find((name) => !CASES.some((job) => job.name === name));
if (unknown) throw new Error(`No case is named ${unknown}: ${CASES.map((job) => job.name)}`);

const tokenizer = await modelFolder();
const server = await startRecordingServer();
for (const job of CASES.filter(({ name }) => names.length === 0 || names.includes(name))) {
  const agrees = await compare(job, { ...server, tokenizer }).catch((error) => {
    console.log(`${job.name} could not be run: ${error.message}\n${error.stdout ?? ''}`);
    return false;
  });
  if (!agrees) process.exitCode = 1;
}
server.stop();
