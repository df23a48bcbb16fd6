/** Translates vLLM's server and request body flags. */

import { isIPv6 } from 'node:net';
import { modelInRoute } from '../../backends/catalog.js';
import { type JsonObject, mergeJson } from '../../core/json.js';
import { badValue, integerIn, readJsonObject, readNonNegative, readText } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { CommandLine } from '../command-line.js';
import { hasBodyStyle } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import type { VllmDialect } from './dialect.js';
import { flagOfField, SAMPLING_FIELDS, VLLM_PORT } from './flags.js';

/** vLLM's back end names that differ from loadgen's. Any other name is passed through. */
const BACKENDS = new Map([
  ['vllm', 'openai-completions'],
  ['openai', 'openai-completions'],
  ['lmdeploy', 'openai-completions'],
  ['scalellm', 'openai-completions'],
  ['sglang', 'openai-completions'],
  ['llama.cpp', 'openai-completions'],
  ['openai-audio', 'openai-transcriptions'],
  ['vllm-rerank', 'rerank'],
  ['infinity-embeddings', 'openai-embeddings'],
  ['deepspeed-mii', 'mii'],
  ['tensorrt-llm', 'triton'],
]);
const NOT_TEXT_BACKENDS = /^(openai-embeddings-.+|infinity-.+|vllm-(?!generate$)\w+)$/;
/** These servers ignore a sampling field that is not inside this object. */
const SAMPLING_HOLDERS = new Map([
  ['tgi', 'parameters'],
  ['sglang', 'sampling_params'],
  ['ollama', 'options'],
]);
const MAX_PORT = 65_535;

/** The back end's name as typed, which the result file repeats. */
export function typedBackend(line: CommandLine, dialect: VllmDialect): string {
  return line.text('--backend') ?? (dialect === 'current' ? 'openai' : 'vllm');
}

export function readBackend(line: CommandLine, dialect: VllmDialect): string {
  const typed = typedBackend(line, dialect);
  // Preflight suggests `--backend sglang` for SGLang's /generate, so that must select its format.
  const route = line.peek('--endpoint') ?? line.peek('--base-url') ?? '';
  if (typed === 'sglang' && route.endsWith('/generate')) return typed;
  // The script reaches DeepSpeed-MII through its OpenAI server, and not its own gateway.
  if (typed === 'deepspeed-mii' && route.endsWith('/completions')) return 'openai-completions';
  if (BACKENDS.has(typed) || !NOT_TEXT_BACKENDS.test(typed)) return BACKENDS.get(typed) ?? typed;
  const fix = 'Describe it in a template, and give that file as --backend.';
  throw unsupportedFlag(`--backend ${typed}`, 'loadgen has no such wire format built in', fix);
}

export function readUrl(line: CommandLine, defaultPort: number): string {
  const baseUrl = line.text('--base-url');
  if (baseUrl !== undefined) return baseUrl;
  const host = line.readOrDefault('--host', readText);
  const port = line.read('--port', integerIn(1, MAX_PORT)) ?? defaultPort;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

function readNumber(flag: string, value: unknown): number {
  if (String(value).trim() !== '' && Number.isFinite(Number(value))) return Number(value);
  throw badValue(flag, value, 'a number');
}

function isMii(line: CommandLine): boolean {
  return line.peek('--backend') === 'deepspeed-mii';
}

/** The fields that vLLM adds to every body, besides prompt, length and streaming settings. */
function defaultFields(line: CommandLine, backend: string, dialect: VllmDialect): JsonObject {
  const isLegacy = dialect !== 'current';
  // These two servers refuse a temperature of 0, and TGI a top_p of 1.
  if (backend === 'tgi') return { do_sample: true, temperature: 0.01, top_p: 0.99 };
  if (isMii(line)) return { temperature: 0.01, top_p: 1 };
  if (!isLegacy && /^(openai-embeddings|rerank)$/.test(backend))
    return { truncate_prompt_tokens: -1 };
  if (backend === 'openai-chat') return isLegacy ? { temperature: 0 } : {};
  if (backend === 'openai-transcriptions') return { language: 'en' };
  if (backend !== 'openai-completions') return {};
  return {
    ...(isLegacy ? { temperature: 0 } : { repetition_penalty: 1 }),
    best_of: line.integer('--best-of') ?? (isLegacy ? 1 : undefined),
    logprobs: line.integer('--logprobs', 0),
  };
}

function readBody(
  line: CommandLine,
  backend: string,
  dialect: VllmDialect,
): JsonObject | undefined {
  const sampling = SAMPLING_FIELDS.map(
    (field) => [field, line.read(flagOfField(field), readNumber)] as const,
  );
  const given = [...Object.entries(defaultFields(line, backend, dialect)), ...sampling];
  const fields = Object.fromEntries(given.filter(([, value]) => value !== undefined));
  const holder = Object.keys(fields).length > 0 ? SAMPLING_HOLDERS.get(backend) : undefined;
  const extra = line.read('--extra-body', readJsonObject) ?? {};
  const body = mergeJson(holder === undefined ? fields : { [holder]: fields }, extra);
  return Object.keys(body).length === 0 ? undefined : body;
}

function readModels(line: CommandLine, endpoint: string | undefined): RunOptions {
  const adapters = line.all('--lora-modules');
  if (adapters.length > 0) {
    const modelChoice = line.choice('--lora-assignment', ['random', 'round-robin']) ?? 'random';
    return { model: adapters, modelChoice };
  }
  // For Triton and DeepSpeed-MII the route names the model, and --model only the tokenizer.
  const named = modelInRoute(endpoint ?? null);
  return { model: named ?? line.text('--served-model-name') ?? line.text('--model') };
}

export function translateTarget(line: CommandLine, dialect: VllmDialect): RunOptions {
  const backend = readBackend(line, dialect);
  const endpoint = line.text('--endpoint');
  const headers = line.all('--header');
  return {
    url: readUrl(line, VLLM_PORT),
    backend,
    endpoint,
    ...readModels(line, endpoint),
    header: headers.length === 0 ? undefined : headers,
    extraBody: readBody(line, backend, dialect),
    stream: isMii(line) && backend !== 'mii' ? false : undefined,
    bodyStyle: hasBodyStyle(backend) ? 'vllm' : undefined,
    requestIdHeader: line.has('--request-id-prefix') ? 'x-request-id' : undefined,
    insecure: line.has('--insecure') || undefined,
    wait: line.read('--ready-check-timeout-sec', readNonNegative) || undefined,
  };
}
