import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseJsonLines } from '../../support/json-lines.mjs';
import { toFlags } from '../../support/native.mjs';
import { LOADGEN } from '../../support/paths.mjs';

const X25519 = fileURLToPath(new URL('x25519.cjs', import.meta.url));

const nodeFlags = (load) => (load.tls ? ['--require', X25519] : []);

function ask(...args) {
  const settings = { encoding: 'utf8', maxBuffer: Number.POSITIVE_INFINITY, stdio: 'pipe' };
  return execFileSync(process.execPath, [LOADGEN, ...args], settings);
}

const setUpWith = (timestamps) => async () => ({ version: ask('--version').trim(), timestamps });

export const loadgen = {
  name: 'loadgen',
  overheadSeconds: 2,
  setUp: setUpWith('kernel'),

  command({ load, server, folder, seed, tokenizer, setup }) {
    const flags = toFlags({
      url: server.url,
      'ca-file': server.caFile,
      ...(load.grpc && { backend: 'triton-grpc', model: 'm', 'no-preflight': true }),
      rate: load.rate,
      arrival: load.arrival,
      burstiness: load.burstiness,
      'max-concurrency': load.maxConcurrency,
      requests: load.requests,
      'input-tokens': load.inputTokens,
      'output-tokens': load.outputTokens,
      'multi-turn': load.turns !== undefined,
      turns: load.turns,
      ...(load.weka && {
        dataset: load.weka,
        sessions: load.sessions,
        'session-count': load.sessions,
      }),
      tokenizer: load.startupOnly ? tokenizer : undefined,
      seed,
      workers: 1,
      timestamps: setup.timestamps,
      'request-id-header': 'x-request-id',
      out: join(folder, 'run'),
      json: true,
    });
    return { program: process.execPath, args: [...nodeFlags(load), LOADGEN, ...flags] };
  },

  read({ folder, load }, stdout) {
    const summary = JSON.parse(stdout);
    const records = parseJsonLines(ask('export', join(folder, 'run'), '--format', 'jsonl'));
    const rows = records
      .filter((record) => record.outcome === 'succeeded')
      .map((record) => ({
        ...(load.grpc
          ? { serial: record.input_tokens - 1 }
          : { key: `${record.conversation}-${record.turn}` }),
        ttftMs: record.ttft_ms,
        tpotMs: record.tpot_ms,
        dueMs: record.due_ms,
        clearedMs: record.cleared_ms,
        sendLagMs: record.send_lag_ms,
        boundMs: record.ttft_error_bound_ms,
      }));
    return {
      rows,
      itlP99Ms: summary.latency_ms.itl?.p99,
      sampledPercent: summary.client.itl_sampled_share * 100,
      clientLimited: summary.verdict.findings.some(({ code }) => code === 'client-limited'),
    };
  },
};

/** With user-space timestamps, as on hosts that have no kernel timestamps. */
export const loadgenUser = { ...loadgen, name: 'loadgen-user', setUp: setUpWith('user') };
