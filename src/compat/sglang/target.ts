/** Translates SGLang's server and request body flags. */

import { generatesText } from '../../core/batch.js';
import { conflict } from '../../core/errors.js';
import type { Notifier } from '../../core/finding.js';
import { type JsonObject, mergeJson } from '../../core/json.js';
import {
  readInteger,
  readJsonObject,
  readNonNegative,
  readPositive,
  readText,
} from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { unsupportedFlag } from '../flag-table.js';
import { readUrl } from '../vllm/target.js';

interface Route {
  readonly backend: string;
  readonly endpoint?: string;
  readonly port?: number;
}

/** SGLang's names of back ends. Any other name is passed through. */
const ROUTES = new Map<string, Route>([
  ['sglang-native', { backend: 'sglang' }],
  ['sglang-oai', { backend: 'openai-completions' }],
  ['sglang-oai-chat', { backend: 'openai-chat' }],
  ['sglang-embedding', { backend: 'openai-embeddings' }],
  ['vllm', { backend: 'openai-completions', port: 8000 }],
  ['vllm-chat', { backend: 'openai-chat' }],
  ['vllm-embedding', { backend: 'openai-embeddings', port: 8000 }],
  ['lmdeploy', { backend: 'openai-completions', port: 23_333 }],
  ['lmdeploy-chat', { backend: 'openai-chat' }],
  ['trt', { backend: 'triton', endpoint: '/v2/models/ensemble/generate_stream', port: 8000 }],
  ['truss', { backend: 'openai-completions', endpoint: '/v1/models/model:predict', port: 8080 }],
]);
const SGLANG_PORT = 30_000;
/** The marker by which a decode server knows that no prefill server takes part. */
const FAKE_PREFILL = { bootstrap_host: '2.2.2.2', bootstrap_room: 0 };
/** TensorRT-LLM refuses a temperature of 0. */
const LEAST_TENSORRT_TEMPERATURE = 0.000001;

export function typedBackend(line: CommandLine): string {
  return line.readOrDefault('--backend', readText);
}

function samplingFields(line: CommandLine): { temperature: number; top_p?: number } {
  const temperature = line.readOrDefault('--temperature', readNonNegative);
  const topP = line.read('--top-p', readPositive) ?? 1;
  return topP < 1 ? { temperature, top_p: topP } : { temperature };
}

function generateFields(line: CommandLine): JsonObject {
  const topLogprobs = line.integer('--top-logprobs-num', 0);
  const ids = line
    .all('--token-ids-logprob')
    .map((id) => readInteger('--token-ids-logprob', id, 0));
  return {
    sampling_params: samplingFields(line),
    return_logprob: line.has('--return-logprob'),
    return_routed_experts: line.has('--return-routed-experts'),
    logprob_start_len: line.integerOrDefault('--logprob-start-len', -1),
    ...(topLogprobs && { top_logprobs_num: topLogprobs }),
    ...(ids.length > 0 && { token_ids_logprob: ids }),
  };
}

/** The fields that the tool adds to every body, besides prompt, length and streaming settings. */
function defaultFields(line: CommandLine, backend: string): JsonObject {
  if (backend === 'sglang') return generateFields(line);
  if (backend === 'openai-chat') return samplingFields(line);
  if (backend === 'triton') {
    const { temperature, top_p = 1 } = samplingFields(line);
    return { temperature: Math.max(temperature, LEAST_TENSORRT_TEMPERATURE), top_p };
  }
  if (backend !== 'openai-completions') return {};

  const logprobs = line.has('--return-logprob') && line.integer('--top-logprobs-num', 0);
  return { best_of: 1, ...samplingFields(line), ...(logprobs && { logprobs }) };
}

function readBody(line: CommandLine, backend: string): JsonObject | undefined {
  const adapters = line.all('--lora-name');
  const fields = {
    ...defaultFields(line, backend),
    ...(adapters.length === 1 && { lora_path: adapters[0] }),
    ...(line.has('--fake-prefill') && FAKE_PREFILL),
  };
  const body = mergeJson(fields, line.read('--extra-request-body', readJsonObject) ?? {});
  return Object.keys(body).length === 0 ? undefined : body;
}

export function translateTarget(line: CommandLine): RunOptions {
  const typed = typedBackend(line);
  const { backend, endpoint, port = SGLANG_PORT } = ROUTES.get(typed) ?? { backend: typed };
  const headers = line.all('--header');
  return {
    url: readUrl(line, port),
    backend,
    endpoint,
    header: headers.length === 0 ? undefined : headers,
    extraBody: readBody(line, backend),
    bodyStyle: backend === 'openai-chat' ? 'sglang' : undefined,
    wait: line.readOrDefault('--ready-check-timeout-sec', readNonNegative) || undefined,
    ...(generatesText({ backend }) && {
      stream: line.has('--disable-stream') ? false : undefined,
      ignoreEos: !line.has('--disable-ignore-eos'),
    }),
  };
}

function adapterMix(line: CommandLine, names: readonly string[]): RunOptions {
  const rule = line.choice('--lora-request-distribution', ['uniform', 'distinct', 'skewed']);
  if (rule === 'distinct') return { model: names };
  if (rule !== 'skewed') return { model: names, modelChoice: 'random' };

  const ratio = line.readOrDefault('--lora-zipf-alpha', readPositive);
  const weighted = names.map(
    (name, place) => `${name}=${Number((ratio ** -place).toPrecision(6))}`,
  );
  return { model: weighted, modelChoice: 'random' };
}

/** `base` is the name that is sent without adapters, if it is known. */
export function translateModels(
  line: CommandLine,
  { backend }: RunOptions,
  base: string | undefined,
  notifier: Notifier,
): RunOptions {
  const adapters = line.all('--lora-name');
  // Triton's route names the model, and --model only the tokenizer.
  if (typedBackend(line) === 'trt') return {};
  if (adapters.length === 0) return { model: base };
  if (adapters.length === 1) return { model: backend === 'sglang' ? base : adapters[0] };

  if (backend === 'sglang') {
    const reason = "/generate has no model's name by which to choose an adapter";
    throw unsupportedFlag('--lora-name with several names', reason, 'Add --backend sglang-oai.');
  }
  if (!typedBackend(line).startsWith('sglang')) return adapterMix(line, adapters);
  if (base === undefined)
    throw conflict('Several adapters need a base model.', 'Add --model NAME.');

  notifier.note(`Adapters are requested as the model ${base}:NAME, and not by lora_path.`);
  return adapterMix(
    line,
    adapters.map((name) => `${base}:${name}`),
  );
}
