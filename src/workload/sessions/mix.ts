import type { Plan } from '../../core/plan.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { modelChooser } from './models.js';
import { weightedRoundRobin } from './round-robin.js';
import {
  type ConversationScript,
  type ScriptSource,
  segmentKey,
  syntheticMessage,
} from './script.js';

/** What one conversation number stands for. */
export interface ConversationAssignment {
  readonly part: WorkloadEntry;
  readonly source: ScriptSource;
  readonly script: ConversationScript;
  readonly model: string;
}

/** All the parts of a workload behind one numbering. */
export interface Mix {
  readonly sources: readonly ScriptSource[];
  cast(conversation: number): ConversationAssignment;
  close(): Promise<void>;
}

/**
 * Warm-up takes the shape of a measured conversation but none of its text, so that it leaves
 * nothing in the server's cache but the prefixes that were asked to be shared.
 */
function asWarmUp(script: ConversationScript, conversation: number): ConversationScript {
  const passages = script.passages.map((passage, place) => {
    const shared = place === 0 && script.prefix !== null ? [script.prefix] : [];
    const tokens = passage.tokens - (shared[0]?.tokens ?? 0);
    const own = { key: segmentKey('warm-up', conversation, place), tokens };
    return syntheticMessage(passage.role, [...shared, own]);
  });
  return { ...script, passages, row: null, session: null };
}

export function mixOf(plan: Plan, sources: readonly ScriptSource[]): Mix {
  const { parts } = plan.workload;
  const weights = parts.map((part) => part.weight);
  const deal = weightedRoundRobin(weights, plan.seed, 'mix');
  const chooseModel = modelChooser(plan);

  return {
    sources,
    cast(conversation) {
      const number = conversation < 0 ? -1 - conversation : conversation;
      const { index, rank } = deal(number);
      const part = parts[index];
      const source = sources[index];
      if (part === undefined || source === undefined) throw new Error('The plan has no workload.');
      const measured = source.script(rank);
      const script = conversation < 0 ? asWarmUp(measured, conversation) : measured;
      return { part, source, script, model: chooseModel(measured.session ?? number, script.model) };
    },
    async close() {
      await Promise.all(sources.map((source) => source.close()));
    },
  };
}
