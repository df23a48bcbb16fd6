/** Translates GenAI-Perf's server, protocol and metrics flags. */

import { conflict } from '../../core/errors.js';
import { readChoice, readText } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { parseUrl } from '../../options/parsers/urls.js';
import { hasBodyStyle, metricsPage } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import { type GenaiArgs, readEither } from './args.js';
import type { Service } from './config.js';

const BACKEND_OF_TYPE = {
  kserve: 'triton-grpc',
  chat: 'openai-chat',
  multimodal: 'openai-chat',
  vision: 'openai-chat',
  completions: 'openai-completions',
  embeddings: 'openai-embeddings',
  rankings: 'rerank',
  generate: 'triton',
  huggingface_generate: 'tgi',
} as const;
const UNSUPPORTED_TYPES = /^(nvclip|image_retrieval|template|dynamic_grpc|tensorrtllm_engine)$/;
const TRITON_METRICS_PORT = '8002';

type EndpointType = keyof typeof BACKEND_OF_TYPE;

function readType(flag: string, value: unknown): EndpointType {
  if (!UNSUPPORTED_TYPES.test(String(value))) {
    return readChoice(flag, value, Object.keys(BACKEND_OF_TYPE) as EndpointType[]);
  }
  const fix =
    'If it takes text over HTTP, describe it in a template, and give that file as --backend.';
  throw unsupportedFlag(`${flag} ${value}`, 'loadgen has no such wire format built in', fix);
}

/** The value of `--backend`, unless it names a Triton engine. */
function nativeBackend({ main }: GenaiArgs): string | undefined {
  const isEngine = /^(vllm|tensorrtllm)$/i.test(main.peek('--backend') ?? 'vllm');
  return isEngine ? undefined : main.text('--backend');
}

export function readService(args: GenaiArgs): Service & { readonly type: EndpointType } {
  const { main } = args;
  const kind = main.choice('--service-kind', ['triton', 'openai']);
  const type = main.read('--endpoint-type', readType) ?? 'kserve';
  if (type !== 'kserve') {
    if (kind !== 'triton') return { kind: 'openai', type, engine: null };
    throw conflict(
      `--service-kind triton does not take --endpoint-type ${type}.`,
      'Give --service-kind openai.',
    );
  }
  if (nativeBackend(args) !== undefined) return { kind: kind ?? 'triton', type, engine: null };
  if (kind === 'openai') {
    throw conflict('--service-kind openai needs --endpoint-type.', 'Add --endpoint-type chat.');
  }
  const engine = main.choice('--backend', ['tensorrtllm', 'vllm']) ?? 'tensorrtllm';
  return { kind: 'triton', type, engine };
}

function readBackend(args: GenaiArgs, type: EndpointType): string {
  const native = nativeBackend(args);
  if (native !== undefined) return native;
  if (type === 'rankings' && args.main.all('--extra-inputs').includes('rankings:tei'))
    return 'tei-rerank';
  const isHttp = type === 'kserve' && args.analyzer.choice('-i', ['grpc', 'http']) === 'http';
  return isHttp ? 'triton' : BACKEND_OF_TYPE[type];
}

function readUrl(args: GenaiArgs, backend: string): string {
  const port = backend === 'triton-grpc' ? 8001 : 8000;
  const url = readEither(args, readText, '--url', '-u') ?? `localhost:${port}`;
  const isSecure = args.analyzer.has('--ssl-grpc-use-ssl');
  return isSecure ? `https://${url.replace(/^\w+:\/\//, '')}` : url;
}

function readScraping({ main, analyzer }: GenaiArgs, url: string): RunOptions {
  const pages = main.all('--server-metrics-url');
  if (analyzer.has('--collect-metrics')) {
    const { hostname } = new URL(parseUrl('--url', url).endpoint.origin);
    pages.push(analyzer.text('--metrics-url') ?? `${hostname}:${TRITON_METRICS_PORT}`);
  }
  if (pages.length === 0) return {};

  const intervalMs = analyzer.integer('--metrics-interval');
  return {
    serverMetrics: [...new Set(pages.map(metricsPage))],
    scrapeInterval: intervalMs && `${intervalMs}ms`,
  };
}

function readModels({ main }: GenaiArgs): RunOptions {
  const model = main.all('--model');
  if (model.length === 0) throw conflict('GenAI-Perf needs the name of a model.', 'Add -m NAME.');
  if (model.length === 1) return { model };
  const rule = main.choice('--model-selection-strategy', ['round_robin', 'random']);
  return { model, modelChoice: rule === 'random' ? rule : undefined };
}

export function translateTarget(args: GenaiArgs, type: EndpointType): RunOptions {
  const { main, analyzer } = args;
  const backend = readBackend(args, type);
  const url = readUrl(args, backend);
  const defaultRoute = backend === 'rerank' ? 'v1/ranking' : undefined;
  const headers = [...main.all('--header'), ...analyzer.all('-H')];
  const verbose = [main.has('--verbose'), analyzer.has('-v')].includes(true);
  return {
    url,
    backend,
    endpoint: backend === 'triton-grpc' ? undefined : (main.text('--endpoint') ?? defaultRoute),
    ...readModels(args),
    header: headers.length === 0 ? undefined : headers,
    bodyStyle: hasBodyStyle(backend) ? 'genai-perf' : undefined,
    caFile: analyzer.text('--ssl-grpc-root-certifications-file'),
    insecure: analyzer.integer('--ssl-https-verify-peer', 0) === 0 || undefined,
    verbose: verbose || undefined,
    ...readScraping(args, url),
  };
}
