/** A run's results by the definitions of SGLang's benchmark, which are mostly vLLM's. */

import { generatesText } from '../../core/batch.js';
import type { JsonObject } from '../../core/json.js';
import { sumOf } from '../../results/stats/statistics.js';
import type { Tokenizer } from '../../workload/tokenizer/tokenizer.js';
import { perSecond, totalOf } from '../numpy-statistics.js';
import type { CompletedRun, TimedRequest } from '../requests.js';
import {
  meetsGoodput,
  type VllmReportOptions,
  type VllmRequest,
  type VllmResults,
  vllmResults,
} from '../vllm/results.js';
import { acceptLength } from './server-calls.js';
import type { SglangTranslation } from './translate.js';

export interface SglangSettings {
  readonly translation: SglangTranslation;
  readonly goodput: VllmReportOptions['goodput'];
  readonly hasCacheReport: boolean;
  readonly tokenizer: Tokenizer | null;
  readonly serverInfo: JsonObject | null;
}

interface Attainment {
  readonly limitsMs: Readonly<Record<string, number>>;
  /** Shares of all requests, failed ones included. */
  readonly share: number;
  readonly shareByMetric: Readonly<Record<string, number>>;
}

interface CacheReport {
  readonly promptTokens: number | null;
  readonly cachedTokens: number | null;
  readonly percent: number | null;
}

/** Null means not measured. */
export interface SglangResults extends VllmResults {
  readonly translation: SglangTranslation;
  readonly serverInfo: JsonObject | null;
  readonly textTokens: number | null;
  readonly visionTokens: number | null;
  readonly retokenizedTokens: number | null;
  readonly inputRate: number | null;
  /** The mean number of open requests. */
  readonly concurrency: number | null;
  readonly acceptLength: number | null;
  readonly attainment: Attainment | null;
  readonly cache: CacheReport | null;
}

/**
 * The tool divides the gap before a chunk among the chunk's tokens. Records hold no count for each
 * chunk, so the reply's mean is taken for all of them.
 */
export function withTokenGaps(request: TimedRequest): TimedRequest {
  const { outputTokens, events, tpotBasis } = request.record;
  if (outputTokens === null || outputTokens <= events || events < 2 || tpotBasis) return request;

  const tokensPerEvent = (outputTokens - 1) / (events - 1);
  const gapsMs = request.gapsMs.flatMap((gapMs, at) => {
    const tokens = Math.round((at + 1) * tokensPerEvent) - Math.round(at * tokensPerEvent);
    return Array.from({ length: tokens }, () => gapMs / tokensPerEvent);
  });
  return { ...request, gapsMs, tokensPerEvent };
}

/** What is added to the client's count of a prompt. Null where only the server can count it. */
function specialTokens({ translation, tokenizer }: SglangSettings): number | null {
  const { dataset, options } = translation;
  if (tokenizer === null || options.turns !== undefined || /^(image|openai)$/.test(dataset)) {
    return null;
  }
  return dataset.startsWith('random') ? 0 : tokenizer.specialTokens;
}

function attainmentOf(results: VllmResults, successes: readonly VllmRequest[]): Attainment | null {
  const limits = results.settings.goodput;
  if (limits === null) return null;

  const total = results.completed + results.failed;
  const shareWithin = (some: typeof limits): number =>
    successes.filter((request) => meetsGoodput(request, some)).length / total;
  const shares = [...limits].map((limit) => [limit[0], shareWithin(new Map([limit]))]);
  return {
    limitsMs: Object.fromEntries(limits),
    share: shareWithin(limits),
    shareByMetric: Object.fromEntries(shares),
  };
}

/** SGLang leaves the count out of a reply that has no cached tokens, so there a gap is a zero. */
function cacheReport(successes: readonly VllmRequest[]): CacheReport {
  const promptTokens = totalOf(successes.map(({ record }) => record.inputTokens));
  const counts = successes.flatMap(({ record }) => record.cachedTokens ?? []);
  const cachedTokens = counts.length === 0 ? null : sumOf(counts);
  const percent =
    cachedTokens === null || !promptTokens ? null : (100 * cachedTokens) / promptTokens;
  return { promptTokens, cachedTokens, percent };
}

/** The tokens of images are what the server counts beyond the text. */
function splitInput(
  total: number | null,
  successes: readonly VllmRequest[],
): Pick<SglangResults, 'textTokens' | 'visionTokens'> {
  if (!successes.some(({ record }) => record.media)) return { textTokens: total, visionTokens: 0 };

  const textTokens = totalOf(successes.map(({ record }) => record.promptTokens));
  const isCounted = successes.every(({ record }) => record.inputSource === 'server');
  const isKnown = isCounted && total !== null && textTokens !== null;
  return { textTokens, visionTokens: isKnown ? total - textTokens : null };
}

export function sglangResults(
  timed: readonly TimedRequest[],
  run: CompletedRun,
  settings: SglangSettings,
): SglangResults {
  const { translation, tokenizer, serverInfo } = settings;
  const accepted = acceptLength(serverInfo);
  const dividesGaps = run.plan.target.backend === 'sglang' || accepted !== null;
  const results = vllmResults(dividesGaps ? timed.map(withTokenGaps) : timed, run, {
    generates: generatesText(run.plan.target),
    metrics: ['e2el', 'ttft', 'tpot', 'itl'],
    percents: [90, 95, 99],
    goodput: settings.goodput,
    isCurrent: true,
    traffic: translation.traffic,
    specialTokens: specialTokens(settings),
  });

  const successes = results.requests.filter((request) => request.succeeded);
  const busyMs = sumOf(successes.map((request) => request.latencyMs ?? 0));
  return {
    ...results,
    ...splitInput(results.inputTokens, successes),
    translation,
    serverInfo,
    retokenizedTokens:
      tokenizer && sumOf(successes.map(({ record }) => tokenizer.count(record.text ?? ''))),
    inputRate: perSecond(results.inputTokens, results.seconds),
    concurrency: perSecond(busyMs / 1000, results.seconds),
    acceptLength: accepted,
    attainment: attainmentOf(results, successes),
    cache: settings.hasCacheReport ? cacheReport(successes) : null,
  };
}
