import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { toFlags } from '../../support/native.mjs';
import { pythonEnvironment } from '../../support/python.mjs';
import { MODEL } from '../../support/server.mjs';
import { writePrompts } from './prompts.mjs';
import { serialIn } from './row.mjs';

const RESULT_FILE = 'result.json';

function profileOf(load) {
  if (!load.rate) return { kind: 'concurrent', streams: load.maxConcurrency };
  return { kind: load.arrival ?? 'poisson', rate: load.rate, max_concurrency: load.maxConcurrency };
}

function dataOf(job) {
  const { startupOnly, requests, inputTokens, outputTokens } = job.load;
  if (!startupOnly) return { kind: 'json_file', path: writePrompts(job, requests) };
  return { kind: 'synthetic_text', prompt_tokens: inputTokens, output_tokens: outputTokens };
}

export const guidellm = {
  name: 'guidellm',
  python: true,
  overheadSeconds: 50,
  needsTokenizer: true,
  setUp: () => pythonEnvironment('guidellm'),

  command(job) {
    const { load, server, folder, seed, tokenizer, setup } = job;
    const sections = {
      backend: { kind: 'openai_http', target: server.url, model: MODEL, http2: false },
      profile: profileOf(load),
      constraint: { kind: 'max_requests', count: load.requests },
      tokenizer: { kind: 'huggingface_auto', model: tokenizer },
      data: dataOf(job),
      seed: { kind: 'static', value: seed },
      output: { kind: 'json', path: join(folder, RESULT_FILE) },
    };
    const flags = Object.entries(sections).map(([name, value]) => [name, JSON.stringify(value)]);
    return {
      program: join(setup.bin, 'guidellm'),
      args: ['run', '--disable-console', ...toFlags(Object.fromEntries(flags))],
      env: { GUIDELLM__MAX_WORKER_PROCESSES: '1' },
    };
  },

  read({ folder }) {
    const [benchmark] = JSON.parse(readFileSync(join(folder, RESULT_FILE), 'utf8')).benchmarks;
    const rows = benchmark.requests.successful.map((request) => ({
      serial: serialIn(request.output),
      ttftMs: request.time_to_first_token_ms,
      tpotMs: request.inter_token_latency_ms,
    }));
    return { rows };
  },
};
