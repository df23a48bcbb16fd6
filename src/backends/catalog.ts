import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { userError } from '../core/errors.js';
import { percentDecoded } from '../core/url.js';
import { closest, printable } from '../io/text.js';

export const BACKEND_NAMES = [
  'openai-chat',
  'openai-completions',
  'openai-responses',
  'openai-embeddings',
  'openai-transcriptions',
  'tei-embeddings',
  'rerank',
  'tei-rerank',
  'anthropic',
  'vllm-generate',
  'sglang',
  'tgi',
  'mii',
  'ollama',
  'triton',
  'triton-grpc',
] as const;

export type BackendName = (typeof BACKEND_NAMES)[number];

export interface SplitRoute {
  readonly base: string;
  readonly route: string | null;
  readonly backend: BackendName | null;
}

/** The first match wins, so a route is listed before any route that is a suffix of it. */
const ROUTES: readonly (readonly [RegExp, BackendName | null])[] = [
  [/\/v2\/models\/[^/]+(\/versions\/[^/]+)?\/(generate|generate_stream|infer)(?=\/*$)/, 'triton'],
  [/(\/v1)?\/chat\/completions(?=\/*$)/, 'openai-chat'],
  [/(\/v1)?\/completions(?=\/*$)/, 'openai-completions'],
  [/(\/v1)?\/responses(?=\/*$)/, 'openai-responses'],
  [/(\/v1)?\/embeddings(?=\/*$)/, 'openai-embeddings'],
  [/(\/v1)?\/audio\/(transcriptions|translations)(?=\/*$)/, 'openai-transcriptions'],
  [/(?<!\/api)\/embed(?=\/*$)/, 'tei-embeddings'],
  [/(\/v[12])?\/rerank(?=\/*$)/, 'rerank'],
  [/\/v1\/(ranking|reranking|score|retrieval\/.+\/reranking)(?=\/*$)/, 'rerank'],
  [/\/v1\/messages(?=\/*$)/, 'anthropic'],
  [/\/api\/(chat|generate)(?=\/*$)/, 'ollama'],
  [/\/generate_stream(?=\/*$)/, 'tgi'],
  [/\/mii\/(?!v1\/*$)[^/]+(?=\/*$)/, 'mii'],
  // Several servers use this route, and a custom one may require its trailing slash.
  [/\/generate\/?$/, null],
];

/** Splits a URL's path into a base and the known API route that it ends in, if any. */
export function splitRoute(pathname: string): SplitRoute {
  for (const [pattern, backend] of ROUTES) {
    const match = pattern.exec(pathname);
    if (match) {
      return { base: pathname.slice(0, match.index).replace(/\/+$/, ''), route: match[0], backend };
    }
  }
  return { base: pathname.replace(/\/+$/, ''), route: null, backend: null };
}

/** The model that a Triton or DeepSpeed-MII route names, else null. */
export function modelInRoute(route: string | null): string | null {
  const name = /^\/(?:v2\/models|mii)\/([^/]+)/.exec(route ?? '')?.[1];
  return name === undefined ? null : percentDecoded(name);
}

export function isBackendName(name: string): name is BackendName {
  return (BACKEND_NAMES as readonly string[]).includes(name);
}

/** Common names for the same back ends. They are only suggested, never accepted. */
const ALIASES = new Map<string, BackendName>([
  ['openai', 'openai-chat'],
  ['chat', 'openai-chat'],
  ['vllm', 'openai-chat'],
  ['nim', 'openai-chat'],
  ['llama.cpp', 'openai-chat'],
  ['completions', 'openai-completions'],
  ['responses', 'openai-responses'],
  ['embeddings', 'openai-embeddings'],
  ['transcriptions', 'openai-transcriptions'],
  ['whisper', 'openai-transcriptions'],
  ['tei', 'tei-embeddings'],
  ['rankings', 'rerank'],
  ['deepspeed-mii', 'mii'],
  ['tensorrt-llm', 'triton'],
  ['grpc', 'triton-grpc'],
]);

/** A pipe is refused, because each worker reads the file again. */
function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A built-in name, or the absolute path of a template or module. */
export function resolveBackend(typed: string): string {
  if (isBackendName(typed)) return typed;
  const path = resolve(typed);
  if (isFile(path)) return path;

  if (/[/\\]|\.(ya?ml|json|[cm]?[jt]s)$/i.test(typed)) {
    throw userError('backend-file-missing', {
      problem: `--backend names ${printable(path)}, but there is no such file.`,
      fix: 'Give the path of a YAML or JSON template, or of a JavaScript module.',
    });
  }
  const guess = ALIASES.get(typed.toLowerCase()) ?? closest(typed, BACKEND_NAMES);
  throw userError('unknown-backend', {
    problem: `There is no back end named "${printable(typed)}".`,
    evidence: `The built-in ones are ${BACKEND_NAMES.join(', ')}.`,
    fix: guess
      ? `Try --backend ${guess}`
      : 'Give one of them, or the path of a template or module.',
  });
}
