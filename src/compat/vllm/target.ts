/** Where vLLM's flags send requests, and what they put in them. */

import { isIPv6 } from 'node:net';
import { modelInRoute } from '../../backends/catalog.js';
import { userError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { badValue, readInteger, readJsonObject, readNonNegative } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { TypedLine } from '../typed-line.js';
import type { VllmDialect } from './dialect.js';
import { flagOfField, SAMPLING_FIELDS } from './flags.js';

/** The names that mean something else in loadgen, or nothing. Any other is taken as loadgen's. */
const BACKENDS = new Map([
  ['vllm', 'openai-completions'],
  ['openai', 'openai-completions'],
  ['lmdeploy', 'openai-completions'],
  ['scalellm', 'openai-completions'],
  ['sglang', 'openai-completions'],
  ['llama.cpp', 'openai-completions'],
  ['deepspeed-mii', 'mii'],
  ['tensorrt-llm', 'triton'],
]);
const NOT_TEXT_BACKENDS = /^(openai-audio|openai-embeddings-.+|infinity-.+|vllm-(?!generate$)\w+)$/;
const HIGHEST_PORT = 65_535;

/** The back end as the result names it. */
export function typedBackend(line: TypedLine, dialect: VllmDialect): string {
  return line.text('--backend') ?? (dialect === 'current' ? 'openai' : 'vllm');
}

function readBackend(line: TypedLine, dialect: VllmDialect): string {
  const typed = typedBackend(line, dialect);
  // Preflight's advice for SGLang's own route is `--backend sglang`, which must then mean it.
  if (
    typed === 'sglang' &&
    /\/generate$/.test(line.peek('--endpoint') ?? line.peek('--base-url') ?? '')
  )
    return typed;
  if (!NOT_TEXT_BACKENDS.test(typed)) return BACKENDS.get(typed) ?? typed;
  throw userError('unsupported-flag', {
    problem: `--backend ${typed} cannot be honoured: loadgen has no such wire format built in.`,
    fix: 'Describe it in a template, and give that file as --backend.',
  });
}

function readUrl(line: TypedLine): string {
  const baseUrl = line.text('--base-url');
  if (baseUrl !== undefined) return baseUrl;
  const host = line.text('--host') ?? '127.0.0.1';
  const port = line.read('--port', (flag, value) => readInteger(flag, value, 1, HIGHEST_PORT));
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port ?? 8000}`;
}

function readNumber(flag: string, value: unknown): number {
  if (String(value).trim() !== '' && Number.isFinite(Number(value))) return Number(value);
  throw badValue(flag, value, 'a number');
}

/** What the tool puts in every body beside the prompt, its length and the stream's settings. */
function standingFields(line: TypedLine, backend: string, dialect: VllmDialect): JsonObject {
  const isOlder = dialect !== 'current';
  if (backend === 'openai-chat') return isOlder ? { temperature: 0 } : {};
  if (backend !== 'openai-completions') return {};
  return {
    ...(isOlder ? { temperature: 0 } : { repetition_penalty: 1 }),
    best_of: line.integer('--best-of') ?? (isOlder ? 1 : undefined),
    logprobs: line.integer('--logprobs', 0),
  };
}

function readBody(line: TypedLine, backend: string, dialect: VllmDialect): JsonObject | undefined {
  const sampling = SAMPLING_FIELDS.map(
    (field) => [field, line.read(flagOfField(field), readNumber)] as const,
  );
  const fields = [
    ...Object.entries(standingFields(line, backend, dialect)),
    ...sampling,
    ...Object.entries(line.read('--extra-body', readJsonObject) ?? {}),
  ].filter(([, value]) => value !== undefined);
  return fields.length === 0 ? undefined : Object.fromEntries(fields);
}

function readModels(line: TypedLine, endpoint: string | undefined): RunOptions {
  const adapters = line.all('--lora-modules');
  if (adapters.length > 0) {
    const modelChoice = line.choice('--lora-assignment', ['random', 'round-robin']) ?? 'random';
    return { model: adapters, modelChoice };
  }
  // For Triton and DeepSpeed-MII the route names the model, and --model only the tokenizer.
  const named = modelInRoute(endpoint ?? null);
  return { model: named ?? line.text('--served-model-name') ?? line.text('--model') };
}

export function translateTarget(line: TypedLine, dialect: VllmDialect): RunOptions {
  const backend = readBackend(line, dialect);
  const endpoint = line.text('--endpoint');
  const headers = line.all('--header');
  return {
    url: readUrl(line),
    backend,
    endpoint,
    ...readModels(line, endpoint),
    header: headers.length === 0 ? undefined : headers,
    extraBody: readBody(line, backend, dialect),
    bodyStyle: /^openai-(chat|completions)$/.test(backend) ? 'vllm' : undefined,
    requestIdHeader: line.has('--request-id-prefix') ? 'x-request-id' : undefined,
    insecure: line.has('--insecure') || undefined,
    wait: line.read('--ready-check-timeout-sec', readNonNegative) || undefined,
  };
}
