/** Finds the requests of a run that a server's limits are most likely to refuse. */

import type { Plan } from '../core/plan.js';
import type { Turn } from '../core/turn.js';
import type { Workload } from '../core/workload.js';
import { hasVariedLengths } from './fit.js';
import { withOtherMedia } from './media/synthetic.js';
import { openMix, sizerFor } from './sessions/sources.js';
import { workloadStats } from './stats.js';

const STATS_LIMIT = { requests: 5000, work: 200_000 };

export interface ExtremeTurns {
  readonly shortest: Turn;
  /** The longest input, the longest total and, if the server has a minimum, the least output. */
  readonly atLimits: readonly Turn[];
}

function indexOfMost(values: readonly number[]): number {
  return values.indexOf(Math.max(...values));
}

function indexOfLeast(values: readonly number[]): number {
  return values.indexOf(Math.min(...values));
}

/**
 * Replaces the first word with one of a single token, so that the prompt is no longer but leaves
 * nothing in a prefix cache for the run to find.
 */
function withOtherStart(turn: Turn): Turn {
  const restart = (text: string): string =>
    text.replace(/^\s*(\p{Script=Latin}+|.)/su, (word) => (word === 'A' ? 'I' : 'A'));
  const messages = turn.messages.map((message, at) =>
    at === 0 ? { ...message, content: restart(message.content) } : message,
  );
  const prompt = restart(turn.prompt);
  return { ...turn, messages: messages.map(withOtherMedia), prompt, verbatim: undefined };
}

async function turnAt(
  workload: Workload,
  turns: readonly number[],
  request: number,
): Promise<Turn> {
  let conversation = 0;
  let turn = request;
  while (turn >= (turns[conversation] ?? Number.POSITIVE_INFINITY)) {
    turn -= turns[conversation++] ?? 0;
  }
  return (await workload.conversation(conversation)).turn(turn, []);
}

/** The extremes of the run's first requests. Null when all requests are alike. */
export async function extremeTurns(plan: Plan, workload: Workload): Promise<ExtremeTurns | null> {
  if (!hasVariedLengths(plan.workload)) return null;

  const mix = await openMix(plan, await sizerFor(plan.workload));
  const { input, output, turns } = workloadStats(plan, mix, STATS_LIMIT);
  await mix.close();

  const totals = input.map((tokens, at) => tokens + (output[at] ?? 0));
  const atLimits = new Set([indexOfMost(input), indexOfMost(totals)]);
  if (plan.server?.probeOutputTokens) atLimits.add(indexOfLeast(output));

  const probeFor = (request: number): Promise<Turn> =>
    turnAt(workload, turns, request).then(withOtherStart);
  return {
    shortest: await probeFor(indexOfLeast(totals)),
    atLimits: await Promise.all([...atLimits].map(probeFor)),
  };
}
