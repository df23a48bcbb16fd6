/** Predicts what a run will send from its conversation scripts, without generating text. */

import type { Plan } from '../core/plan.js';
import { modelNamesOf } from '../core/tenant.js';
import { isToolMessage } from '../core/tools.js';
import { sumOf } from '../results/stats/statistics.js';
import { expectedDemand } from './demand.js';
import { historyTokensOf } from './sessions/graph.js';
import type { Mix } from './sessions/mix.js';
import {
  type ConversationScript,
  eachSent,
  inPass,
  inputTokensOf,
  leadingSegments,
  type MessageSpec,
  replyOf,
  type ScriptTurn,
  segmentKey,
  type TextSegment,
} from './sessions/script.js';

interface CacheLookup {
  /** Input tokens in a prefix that an earlier request shared. */
  readonly cachedTokens: number;
  /** Whether an earlier request had the same prompt, for any model. */
  readonly isRepeat: boolean;
}

function segmentsOf(message: MessageSpec): readonly TextSegment[] {
  if (message.inline?.segment.tokens) return [...message.synthetic, message.inline.segment];
  return message.stored === null
    ? message.synthetic
    : [...message.synthetic, ...message.stored.segments];
}

/** An ideal prefix cache: no eviction, single-token granularity, separate for each model. */
class IdealPrefixCache {
  /** Segments looked up so far, which bounds its time and memory. */
  work = 0;
  /** For each prefix path, the most tokens seen of its last segment. */
  private readonly seen = new Map<number, number>();
  private readonly prompts = new Set<number>();

  /** `model` is the model's index. A live reply is cached too, since the server generated it. */
  serve(
    script: ConversationScript,
    step: ScriptTurn,
    model: number,
    isReplyLive: boolean,
  ): CacheLookup {
    let path = 0;
    let cachedTokens = 0;
    let isMatching = true;
    const visit = (segment: TextSegment): void => {
      const node = segmentKey('', path, segment.key);
      const known = this.seen.get(node + model) ?? 0;
      if (isMatching) cachedTokens += Math.min(known, segment.tokens);
      isMatching &&= known > 0;
      if (segment.tokens > known) this.seen.set(node + model, segment.tokens);
      path = node;
      this.work++;
    };

    let length = 0;
    eachSent(script, step, (message, tokens) => {
      const segments = segmentsOf(message);
      for (const segment of tokens < message.tokens ? leadingSegments(segments, tokens) : segments)
        visit(segment);
      length += tokens;
    });
    const prompt = segmentKey('', path, length);
    const served = { cachedTokens, isRepeat: this.prompts.has(prompt) };
    this.prompts.add(prompt);

    const reply = isReplyLive ? script.messages[replyOf(step) ?? -1] : undefined;
    for (const segment of reply ? segmentsOf(inPass(script, reply, false)) : []) visit(segment);
    return served;
  }
}

/** Bounds on the sample, to limit time and memory. */
export interface StatsLimit {
  readonly requests: number;
  /** Text segments looked up. */
  readonly work: number;
}

export interface WorkloadStats {
  /** One number for each request. */
  readonly input: readonly number[];
  readonly output: readonly number[];
  /** One number for each conversation. */
  readonly turns: readonly number[];
  readonly cachedTokens: number;
  /** The part of `cachedTokens` that is the history of a request's own session. */
  readonly historyTokens: number;
  readonly repeats: number;
  readonly hasTools: boolean;
  readonly byModel: ReadonlyMap<string, number>;
  readonly byWorkload: ReadonlyMap<string, number>;
  /** How many requests the run should have: more than were counted if this is a sample. */
  readonly expectedRequests: number | null;
  /** Null if it depends on the server. */
  readonly durationMs: number | null;
}

/** The sample size for a run whose request count depends on the server. */
const OPEN_ENDED_REQUESTS = 1000;

function add(counts: Map<string, number>, name: string | null, count: number): void {
  if (name) counts.set(name, (counts.get(name) ?? 0) + count);
}

export function workloadStats(plan: Plan, mix: Mix, limit: StatsLimit): WorkloadStats {
  const demand = expectedDemand(plan.load);
  const trace = plan.workload.timed ? mix.sources[0] : undefined;
  const conversations = Math.min(demand.conversations, trace?.size ?? demand.conversations);
  const isBounded = Number.isFinite(conversations);
  const wanted = isBounded ? demand.requests : Math.min(demand.requests, OPEN_ENDED_REQUESTS);
  const most = Math.min(wanted, limit.requests);

  const models = modelNamesOf(plan);
  const cache = new IdealPrefixCache();
  const [input, output, turns]: [number[], number[], number[]] = [[], [], []];
  const [byModel, byWorkload] = [new Map<string, number>(), new Map<string, number>()];
  let [cachedTokens, historyTokens, repeats] = [0, 0, 0];
  let hasTools = false;

  while (turns.length < conversations && input.length < most && cache.work < limit.work) {
    const { script, modelOf, part } = mix.assign(turns.length);
    const steps = script.steps.slice(0, demand.requests - input.length);
    for (const step of steps) {
      const model = modelOf(step);
      const served = cache.serve(script, step, models.indexOf(model), part.history === 'live');
      cachedTokens += served.cachedTokens;
      repeats += Number(served.isRepeat);
      input.push(inputTokensOf(script, step));
      output.push(step.outputTokens);
      add(byModel, model, 1);
    }
    historyTokens += sumOf(historyTokensOf({ ...script, steps }, part));
    hasTools ||= script.messages.some(isToolMessage);
    turns.push(steps.length);
    add(byWorkload, part.name, steps.length);
  }

  const extrapolated = Math.round((conversations * input.length) / turns.length);
  const lastUs = trace?.startUs(conversations - 1) ?? null;
  return {
    ...{ input, output, turns, cachedTokens, historyTokens, repeats, byModel, byWorkload },
    hasTools,
    expectedRequests: isBounded ? Math.min(demand.requests, extrapolated) : null,
    durationMs: lastUs === null ? demand.durationMs : lastUs / 1000,
  };
}
