import { ANSWER_SLO } from '../../core/answers.js';
import { userError } from '../../core/errors.js';
import type { RequestLimit, Slo } from '../../core/plan.js';
import { METRICS } from '../../core/summary.js';
import { endpointUrl } from '../../core/url.js';
import {
  badValue,
  rateOf,
  readChoice,
  readDurationMs,
  readShare,
  readText,
  readTimerMs,
} from '../../io/values.js';
import { FLOOR_METRICS, isFloor } from '../../results/metrics/floors.js';
import { parseMetricsUrl } from './urls.js';

const FROM_DUE = ['ttft', 'ttfa', 'e2e'];
const FROM_SENT = FROM_DUE.map((name) => `${name}_from_sent`);
const NAMES = [...METRICS, ...FROM_SENT, 'errors', ANSWER_SLO, ...FLOOR_METRICS];
const SHORTEST_SCRAPE_MS = 100;
const LONGEST_LABEL = 100;
const EXAMPLES = 'a limit such as ttft.p99=500ms, errors=1% or output_tokens_per_s>=1000';

/** `throughput` is the name in a tune file. `goodput` is a share, unless its limit is a rate. */
function floorMetric(name: string, limit: string): string | undefined {
  if (name === 'throughput') return 'output_tokens_per_s';
  if (name === 'goodput' && (limit.includes('/') || rateOf(limit) > 1)) return 'goodput_rps';
  return FLOOR_METRICS.find((metric) => metric === name);
}

/** Null for an SLO of another kind. `=` means `>=`, which a shell would take for a redirection. */
function readFloor(flag: string, text: string): Slo | null {
  const [, name = '', sign, limit = ''] = /^(\w+)(>=?|=|<=?|$)(.*)$/.exec(text) ?? [];
  const metric = floorMetric(name.toLowerCase(), limit);
  // Of the names that can take a minimum, this suggests the nearest.
  if (metric === undefined && sign?.startsWith('>'))
    readChoice('A minimum in --slo', name, FLOOR_METRICS);
  if (metric === undefined) return null;

  const example = `--slo '${name}>=${metric === 'goodput' ? '99%' : '100'}'`;
  if (limit === '' || sign?.startsWith('<')) {
    throw badValue(flag, text, `a minimum for ${name}`, `Try ${example}, with the quotes.`);
  }
  if (metric === 'goodput' && Number(limit) === 1) {
    throw badValue(flag, text, 'a unit', 'Write 100% for a share, or 1/s for a rate.');
  }
  const minimum = metric === 'goodput' ? readShare('--slo goodput', limit) : rateOf(limit);
  if (!(minimum > 0 && Number.isFinite(minimum))) {
    throw badValue(flag, text, 'a minimum above 0', `Try ${example}`);
  }
  return { metric, statistic: null, limit: minimum };
}

/** Bare `ttft`, `ttfa` and `e2e` are judged from due, so that the cap cannot hide a queue. */
export function readSlo(flag: string, typed: unknown): Slo {
  const text = readText(flag, typed).replaceAll(' ', '');
  const floor = readFloor(flag, text);
  if (floor !== null) return floor;

  const [, name, given, limit] = /^(\w+)(?:\.([\w.]+))?(?:<=|=|<)(.+)$/.exec(text) ?? [];
  if (name === undefined) throw badValue(flag, text, EXAMPLES);

  const metric = readChoice('The metric in --slo', name, NAMES);
  if (metric === 'errors' || metric === ANSWER_SLO || isFloor({ metric })) {
    if (given !== undefined) throw badValue(flag, text, EXAMPLES);
    return { metric, statistic: null, limit: readShare(`--slo ${metric}`, limit) };
  }

  const statistic =
    given
      ?.toLowerCase()
      .replace(/^median$/, 'p50')
      .replace(/^avg$/, 'mean') ?? '';
  const percent = Number(/^p([\d.]+)$/.exec(statistic)?.[1]);
  if (statistic !== 'mean' && statistic !== 'max' && !(percent > 0 && percent <= 100)) {
    const fix = `Try --slo ${metric}.p99=${limit}`;
    throw badValue(flag, text, 'a statistic: mean, max or a percentile', fix);
  }
  return {
    metric: FROM_DUE.includes(metric) ? `${metric}_from_due` : metric,
    statistic,
    limit: readDurationMs(`--slo ${name}.${given}`, limit),
  };
}

/** As in an SLO, bare `ttft`, `ttfa` and `e2e` are judged from due. */
const LIMITED = {
  ttft: 'ttft_from_due',
  ttfa: 'ttfa_from_due',
  e2e: 'e2e_from_due',
  tpot: 'tpot',
  ttft_from_due: 'ttft_from_due',
  ttfa_from_due: 'ttfa_from_due',
  e2e_from_due: 'e2e_from_due',
  ttft_from_sent: 'ttft',
  ttfa_from_sent: 'ttfa',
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

export function readGoodput(flag: string, value: unknown): RequestLimit[] {
  return readText(flag, value).split(',').map(readLimit);
}

export function readCheckShare(flag: string, value: unknown): number {
  const share = readShare(flag, value);
  if (share > 0) return share;
  throw badValue(flag, value, 'a share above 0', 'To send no checks, leave out --check-answers.');
}

export function readLabel(flag: string, value: unknown): string {
  const label = readText(flag, value).trim();
  const isOneLine = !/[\p{Cc}\u202a-\u202e\u2066-\u2069]/u.test(label);
  if (isOneLine && label !== '' && label.length <= LONGEST_LABEL) return label;
  throw badValue(flag, value, `one line of 1 to ${LONGEST_LABEL} characters`);
}

export function readMetricsUrl(flag: string, typed: unknown): string {
  const page = parseMetricsUrl(flag, typed);
  if (page.authorization !== null || page.secretQuery !== '') {
    throw userError('bad-url', {
      problem: '--server-metrics holds a password or a key, which would be saved with the run.',
      fix: 'Take it out. A page on the same origin as --url gets --api-key and --header.',
    });
  }
  const { base, route } = page.endpoint;
  const path = base + (route ?? '') || '/metrics';
  return endpointUrl({ ...page.endpoint, base: path, route: null });
}

export function readScrapeInterval(flag: string, value: unknown): number {
  const intervalMs = readTimerMs(flag, value);
  if (intervalMs >= SHORTEST_SCRAPE_MS) return intervalMs;
  throw badValue(flag, value, `${SHORTEST_SCRAPE_MS}ms or more`);
}
