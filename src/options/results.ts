/** Reads the settings that change what is reported, and not what is sent. */
import { conflict, userError } from '../core/errors.js';
import { listOf } from '../core/json.js';
import type { Hardware, Plan, RequestLimit, Scraping } from '../core/plan.js';
import { endpointUrl } from '../core/url.js';
import {
  badValue,
  ifGiven,
  readChoice,
  readDurationMs,
  readPositive,
  readText,
  readTimerMs,
} from '../io/values.js';
import type { ResultOptions } from './result-flags.js';
import { parseUrl } from './urls.js';

const SHORTEST_SCRAPE_MS = 100;

/** As in an SLO, bare `ttft` and `e2e` are judged from due, so that the cap cannot hide a queue. */
const LIMITED = {
  ttft: 'ttft_from_due',
  e2e: 'e2e_from_due',
  tpot: 'tpot',
  ttft_from_due: 'ttft_from_due',
  e2e_from_due: 'e2e_from_due',
  ttft_from_sent: 'ttft',
  e2e_from_sent: 'e2e',
} as const;

function readLimit(text: string): RequestLimit {
  const [, name, limit] = /^(\w+)(?:<=|=|<)(.+)$/.exec(text.replaceAll(' ', '')) ?? [];
  if (name === undefined) {
    const fix = /^\w+\./.test(text) ? 'A limit on a percentile or a mean is an --slo.' : undefined;
    throw badValue('--goodput', text, 'a limit on each request, such as ttft=500ms', fix);
  }
  const names = Object.keys(LIMITED) as (keyof typeof LIMITED)[];
  return {
    metric: LIMITED[readChoice('The metric in --goodput', name, names)],
    limitMs: readDurationMs(`--goodput ${name}`, limit),
  };
}

function readGoodput({ goodput }: ResultOptions): RequestLimit[] | undefined {
  const typed = listOf(goodput).flatMap((text) => readText('--goodput', text).split(','));
  const limits = typed.map(readLimit);
  if (new Set(limits.map(({ metric }) => metric)).size < limits.length) {
    throw conflict('--goodput has two limits on one metric.', 'Keep one of them.');
  }
  return limits.length === 0 ? undefined : limits;
}

function readHardware(options: ResultOptions): Hardware | undefined {
  const gpus = ifGiven('--gpus', options.gpus, readPositive);
  const gpuPrice = ifGiven('--gpu-price', options.gpuPrice, readPositive);
  if (gpus !== null) return { gpus, gpuPrice };
  if (gpuPrice === null) return undefined;
  throw conflict('--gpu-price is the price of one GPU, and needs their number.', 'Add --gpus.');
}

function readPage(typed: unknown): string {
  const text = readText('--server-metrics', typed);
  const isPath = /^\/(?!\/)/.test(text);
  const page = parseUrl('--server-metrics', isPath ? `http://replica${text}` : text);
  if (page.authorization !== null || page.secretQuery !== '') {
    throw userError('bad-url', {
      problem: '--server-metrics holds a password or a key, which would be saved with the run.',
      fix: 'Take it out. A page on the same origin as --url gets --api-key and --header.',
    });
  }
  const { origin, base, route } = page.endpoint;
  const path = base + (route ?? '') || '/metrics';
  return endpointUrl({ ...page.endpoint, origin: isPath ? '' : origin, base: path, route: null });
}

function readScraping({ serverMetrics, scrapeInterval }: ResultOptions): Scraping | undefined {
  const urls = listOf(serverMetrics).map(readPage);
  const intervalMs = ifGiven('--scrape-interval', scrapeInterval, readTimerMs);
  if (intervalMs !== null && intervalMs < SHORTEST_SCRAPE_MS) {
    throw badValue('--scrape-interval', scrapeInterval, `${SHORTEST_SCRAPE_MS}ms or more`);
  }
  if (urls.length > 0) return { urls, intervalMs: intervalMs ?? 1000 };
  if (intervalMs === null) return undefined;
  throw conflict('--scrape-interval has no page to scrape.', 'Add --server-metrics /metrics.');
}

export function readResultSettings(
  options: ResultOptions,
): Pick<Plan, 'goodput' | 'hardware' | 'scraping'> {
  return {
    goodput: readGoodput(options),
    hardware: readHardware(options),
    scraping: readScraping(options),
  };
}
