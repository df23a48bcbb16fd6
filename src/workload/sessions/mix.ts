import type { Plan } from '../../core/plan.js';
import type { WorkloadPart } from '../../core/workload.js';
import { modelChooser } from './models.js';
import { dealer } from './round-robin.js';
import { madeUpPassage, pieceKey, type Script, type Source } from './script.js';

/** What one conversation number stands for. */
export interface Casting {
  readonly part: WorkloadPart;
  readonly source: Source;
  readonly script: Script;
  readonly model: string;
}

/** All the parts of a workload behind one numbering. */
export interface Mix {
  readonly sources: readonly Source[];
  cast(conversation: number): Casting;
  close(): Promise<void>;
}

/**
 * Warm-up takes the shape of a measured conversation but none of its text, so that it leaves
 * nothing in the server's cache but the prefixes that were asked to be shared.
 */
function asWarmUp(script: Script, conversation: number): Script {
  const passages = script.passages.map((passage, place) => {
    const shared = place === 0 && script.prefix !== null ? [script.prefix] : [];
    const tokens = passage.tokens - (shared[0]?.tokens ?? 0);
    const own = { key: pieceKey('warm-up', conversation, place), tokens };
    return madeUpPassage(passage.role, [...shared, own]);
  });
  return { ...script, passages, row: null, session: null };
}

export function mixOf(plan: Plan, sources: readonly Source[]): Mix {
  const { parts } = plan.workload;
  const weights = parts.map((part) => part.weight);
  const deal = dealer(weights, plan.seed, 'mix');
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
