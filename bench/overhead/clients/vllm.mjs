/** `vllm bench serve` and its Rust port, which share their flags and their result file. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { toFlags } from '../../support/native.mjs';
import { pythonEnvironment } from '../../support/python.mjs';
import { MODEL } from '../../support/server.mjs';
import { findVllmBench } from '../../support/vllm-bench.mjs';
import { writePrompts } from './prompts.mjs';
import { serialIn, timingFromGaps } from './row.mjs';

const RESULT_FILE = 'result.json';

function datasetFlags(job) {
  const { startupOnly, inputTokens, outputTokens } = job.load;
  if (startupOnly) {
    return {
      'dataset-name': 'random',
      'random-input-len': inputTokens,
      'random-output-len': outputTokens,
    };
  }
  // One row is counted once, and then repeated for every request.
  return {
    'dataset-name': 'custom',
    'dataset-path': writePrompts(job, 1),
    'custom-output-len': outputTokens,
    'skip-chat-template': true,
  };
}

function sharedFlags(job) {
  const { load, server, folder, seed, tokenizer } = job;
  return {
    backend: 'openai-chat',
    'base-url': server.url,
    endpoint: '/v1/chat/completions',
    insecure: load.tls,
    model: MODEL,
    tokenizer,
    ...datasetFlags(job),
    'num-prompts': load.requests,
    'request-rate': load.rate,
    burstiness: load.arrival === 'constant' ? 'inf' : load.burstiness,
    'max-concurrency': load.maxConcurrency,
    seed,
    'disable-tqdm': true,
    'save-result': true,
    'save-detailed': true,
    'result-dir': folder,
    'result-filename': RESULT_FILE,
  };
}

/**
 * Both count the role chunk and the finish chunk as tokens, which adds a gap of almost zero at
 * each end. That is a matter of definition, not of timing, so those two are left out.
 */
function tokenGapsMs(gapsSeconds, outputTokens) {
  const gaps = gapsSeconds.length === outputTokens + 1 ? gapsSeconds.slice(1, -1) : gapsSeconds;
  return gaps.map((gap) => gap * 1000);
}

function read({ folder, load }) {
  const result = JSON.parse(readFileSync(join(folder, RESULT_FILE), 'utf8'));
  const rows = result.generated_texts.map((text, index) => ({
    serial: serialIn(text),
    ...timingFromGaps(
      result.ttfts[index] * 1000,
      tokenGapsMs(result.itls[index], load.outputTokens),
    ),
  }));
  return { rows: rows.filter((_row, index) => !result.errors[index]) };
}

export const vllmBench = {
  name: 'vllm-bench',
  overheadSeconds: 1,
  needsTokenizer: true,
  setUp: (options) => findVllmBench(options.vllmBench),
  command: (job) => ({
    program: job.setup.program,
    args: [...job.setup.args, ...toFlags(sharedFlags(job))],
  }),
  read,
};

export const vllm = {
  name: 'vllm',
  python: true,
  overheadSeconds: 25,
  needsTokenizer: true,
  setUp: () => pythonEnvironment('vllm'),
  command: (job) => ({
    program: join(job.setup.bin, 'vllm'),
    args: ['bench', 'serve', ...toFlags(sharedFlags(job))],
  }),
  read,
};
