/** Replays many long agent sessions from WEKA files, with loadgen and AIPerf. See README.md. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { modelFolder } from '../test/real/model.js';
import { aiperf } from './overhead/clients/aiperf.mjs';
import { loadgen } from './overhead/clients/loadgen.mjs';
import { runTrial } from './overhead/trial.mjs';
import { formatNumber, markdownTable } from './support/markdown.mjs';

const SESSIONS = 500;
const CONTEXT_TOKENS = 100_000;
const SUB_AGENT_TOKENS = 20_000;
const ADDED_TOKENS = 1000;
const TURNS = 6;
const BLOCK_TOKENS = 64;
const SERVER = { ttftMs: 200, itlMs: 60, pacing: 'even' };
const CORES = { clientCore: 0, serverCore: 1 };
const TIME_LIMIT_MS = 1_200_000;

const COLUMNS = {
  Succeeded: 'succeeded',
  'First request, s': 'firstRequestSeconds',
  'Peak memory, MB': 'peakMemoryMb',
  'TTFT error mean, ms': 'firstByteErrorMeanMs',
  'TTFT error p99, ms': 'firstByteErrorP99Ms',
  'With the upload: mean, ms': 'ttftErrorMeanMs',
  'With the upload: p50, ms': 'ttftErrorP50Ms',
  'Send lag p99, ms': 'sendLagP99Ms',
  'CPU, s': 'cpuSeconds',
};

/** Spreads lengths and pauses evenly, so that sessions do not move in step. */
const spread = (session, turn) => ((session * TURNS + turn) * 0.618034) % 1;

function request({ t, tokens, out, firstId }) {
  const blocks = Math.floor(tokens / BLOCK_TOKENS);
  return {
    t,
    type: 's',
    model: 'recorded',
    in: tokens,
    out,
    hash_ids: Array.from({ length: blocks }, (_, block) => firstId + block),
    api_time: (SERVER.ttftMs + out * SERVER.itlMs) / 1000,
  };
}

/** A context that grows with each turn, and one sub-agent after the second. */
function trace(session) {
  const requests = [];
  let t = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    const out = 50 + Math.round(100 * spread(session, turn));
    const own = request({ t, tokens: CONTEXT_TOKENS + turn * ADDED_TOKENS, out, firstId: 1 });
    requests.push(own);
    t += own.api_time + 4 * spread(session, turn + 1);
    if (turn !== 1) continue;

    const inner = request({ t, tokens: SUB_AGENT_TOKENS, out: 50, firstId: 100_000 });
    requests.push({
      ...{ t, type: 'subagent', agent_id: 'explore', subagent_type: 'Explore' },
      ...{ status: 'completed', duration_ms: Math.round(inner.api_time * 1000) },
      ...{ total_tokens: inner.in, tool_use_count: 0, models: ['recorded'], requests: [inner] },
    });
    t += inner.api_time;
  }
  const header = { models: ['recorded'], block_size: BLOCK_TOKENS, hash_id_scope: 'local' };
  return { id: `trace_${session}`, ...header, requests };
}

function writeTraces(count) {
  const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-weka-'));
  for (let session = 0; session < count; session++) {
    writeFileSync(join(folder, `trace_${session}.json`), JSON.stringify(trace(session)));
  }
  return folder;
}

async function measure(client, load, options) {
  const tokenizer = client.needsTokenizer && resolve(options.tokenizer ?? (await modelFolder()));
  const task = { load, seed: 1, tokenizer, setup: await client.setUp() };
  const settings = { ...CORES, timeLimitMs: TIME_LIMIT_MS };
  const { figures, failure, folder } = await runTrial(client, task, settings);
  if (failure) {
    console.error(`${client.name} failed: ${failure}; see ${folder}`);
    process.exitCode = 1;
  }
  if (figures?.clientLimited) {
    console.error(`${client.name} reported that the run was client-limited`);
    process.exitCode = 1;
  }
  return figures ?? {};
}

const { values: options } = parseArgs({
  options: {
    scale: { type: 'string', default: '1' },
    clients: { type: 'string', default: 'loadgen,aiperf' },
    tokenizer: { type: 'string' },
  },
});
const sessions = Math.ceil(SESSIONS * Number(options.scale));
const clients = [loadgen, aiperf].filter(({ name }) => options.clients.split(',').includes(name));
const load = { name: 'sessions', ...SERVER, sessions, weka: writeTraces(sessions) };

// This script wakes to sample memory, and must not do so on the client's core.
execFileSync('taskset', ['-a', '-p', '-c', `${CORES.serverCore}`, `${process.pid}`]);
const rows = [];
try {
  for (const client of clients) {
    const figures = await measure(client, load, options);
    rows.push([client.name, ...Object.values(COLUMNS).map((figure) => figures[figure])]);
  }
} finally {
  rmSync(load.weka, { recursive: true });
}

if (rows.length === 2) {
  const [[, ...ours], [, ...theirs]] = rows;
  rows.push(['Ratio', ...ours.map((value, at) => (theirs[at] ? value / theirs[at] : null))]);
}
const cells = rows.map(([name, ...values]) => [name, ...values.map(formatNumber)]);
console.log(markdownTable([`${sessions} sessions`, ...Object.keys(COLUMNS)], cells));
