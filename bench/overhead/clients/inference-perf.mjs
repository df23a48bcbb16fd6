import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pythonEnvironment } from '../../support/python.mjs';
import { MODEL } from '../../support/server.mjs';
import { serialIn, timingFromOffsets } from './row.mjs';

const fixed = (tokens) => ({ type: 'fixed', min: tokens, max: tokens, mean: tokens, std_dev: 0 });

/** A rate runs for whole seconds, so the number of requests may be rounded up. */
function stagesOf(load) {
  if (!load.rate) {
    const stage = { num_requests: load.requests, concurrency_level: load.maxConcurrency };
    return { type: 'concurrent', stages: [stage] };
  }
  const stage = { rate: load.rate, duration: Math.ceil(load.requests / load.rate) };
  return { type: load.arrival ?? 'poisson', stages: [stage] };
}

function dataOf({ startupOnly, inputTokens, outputTokens }) {
  if (startupOnly) {
    return {
      type: 'random',
      input_distribution: fixed(inputTokens),
      output_distribution: fixed(outputTokens),
    };
  }
  // Unlike random prompts, these are made before the load, not on the thread that times it.
  const prompts = {
    num_groups: 1,
    num_prompts_per_group: 10,
    system_prompt_len: inputTokens / 2,
    question_len: inputTokens / 2,
    output_len: outputTokens,
  };
  return { type: 'shared_prefix', shared_prefix: prompts };
}

function configOf({ load, server, folder, seed, tokenizer }) {
  return {
    api: { type: load.startupOnly ? 'completion' : 'chat', streaming: true },
    server: { type: 'vllm', model_name: MODEL, base_url: server.url },
    tokenizer: { pretrained_model_name_or_path: tokenizer },
    data: dataOf(load),
    load: {
      ...stagesOf(load),
      interval: 0,
      num_workers: 1,
      worker_max_concurrency: load.maxConcurrency,
      worker_max_tcp_connections: load.maxConcurrency,
      base_seed: seed,
    },
    report: {
      request_lifecycle: {
        summary: true,
        per_stage: false,
        per_adapter: false,
        per_request: true,
        per_request_fields: { request: false, response: true, response_chunks: false },
        use_server_output_tokens: true,
      },
    },
    storage: { local_storage: { path: folder } },
  };
}

export const inferencePerf = {
  name: 'inference-perf',
  python: true,
  overheadSeconds: 40,
  needsTokenizer: true,
  setUp: () => pythonEnvironment('inference-perf'),

  command(job) {
    const file = join(job.folder, 'settings.json');
    writeFileSync(file, JSON.stringify(configOf(job)));
    return { program: join(job.setup.bin, 'inference-perf'), args: ['--config_file', file] };
  },

  read({ folder }) {
    const file = join(folder, 'per_request_lifecycle_metrics.json');
    const rows = JSON.parse(readFileSync(file, 'utf8'))
      .filter((request) => !request.error)
      .map(({ response, info, start_time: start }) => ({
        serial: serialIn(response),
        ...timingFromOffsets(
          info.response_metrics.chunk_times.map((time) => (time - start) * 1000),
        ),
      }));
    return { rows };
  },
};
