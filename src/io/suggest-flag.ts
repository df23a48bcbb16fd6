import { foldKey } from './flags.js';
import { closest } from './text.js';

/** Each of our flags, and what vLLM, SGLang, GenAI-Perf, GuideLLM, LLMPerf, k6 and others call it. */
const OTHER_NAMES: Readonly<Record<string, string>> = {
  url: 'base-url api-base host port target server',
  backend: 'endpoint-type api api-type service-kind llm-api',
  model: 'model-name model-names served-model-name models m',
  'api-key': 'key token auth bearer',
  header: 'headers H',
  'extra-body':
    'extra-inputs extra-request-body additional-sampling-params temperature top-p top-k body',
  insecure: 'k no-verify skip-verify',
  rate: 'qps rps request-rate requests-per-second arrival-rate query-per-second',
  arrival: 'request-distribution arrival-pattern rate-type',
  'max-concurrency':
    'concurrency concurrent num-concurrent-requests parallel users vus connections clients c',
  requests:
    'num-prompts num-requests request-count max-requests max-num-completed-requests number iterations n',
  duration: 'max-seconds benchmark-duration run-time time d z',
  warmup: 'num-warmups warmup-requests warmup-request-count warmup-duration',
  timeout: 'request-timeout request-timeout-seconds',
  drain: 'benchmark-grace-period graceful-stop',
  'input-tokens':
    'isl input-len input-length random-input-len prompt-tokens prompt-len mean-input-tokens synthetic-input-tokens-mean',
  'output-tokens':
    'osl max-tokens max-new-tokens max-completion-tokens max-output-tokens output-len output-length random-output-len mean-output-tokens output-tokens-mean',
  tokenizer: 'processor tokenizer-path',
  'prefix-tokens': 'prefix-len random-prefix-len prefix-prompt-length',
  'prefix-count': 'num-prefixes num-prefix-prompts',
  'context-limit': 'max-model-len context-length',
  turns: 'num-turns session-turns-mean',
  dataset: 'dataset-path dataset-name input-file data',
  out: 'output output-dir output-path output-file result-dir results-dir artifact-dir save-result o',
  seed: 'random-seed',
  workers: 'threads processes',
  wait: 'ready-check-timeout-sec',
};

/** The one of the `known` names that `typed` most likely means, as a synonym or a typing error. */
export function suggestFlag(typed: string, known: readonly string[]): string | null {
  const isTyped = (name: string): boolean => foldKey(name) === foldKey(typed);
  const [ours] =
    Object.entries(OTHER_NAMES).find(([, names]) => names.split(' ').some(isTyped)) ?? [];
  const synonym = ours && known.find((name) => foldKey(name) === foldKey(ours));
  return known.find(isTyped) ?? synonym ?? closest(typed, known);
}
