import type { Plan } from '../../core/plan.js';
import { keyedRandom } from '../../core/random.js';
import { weightedRoundRobin } from './round-robin.js';

/** Gives a conversation its model. `named` is the dataset's wish, kept if the run has that model. */
export type ModelChooser = (conversation: number, named: string | null) => string;

function indexChooser(plan: Plan): (conversation: number) => number {
  const { models } = plan.target;
  const choice = plan.workload.modelChoice;
  const weights = models.map((model, place) =>
    choice.kind === 'zipf' ? (place + 1) ** -choice.exponent : (model.weight ?? 1),
  );

  if (choice.kind === 'round-robin') {
    if (new Set(weights).size === 1) return (conversation) => conversation % models.length;
    const deal = weightedRoundRobin(weights, plan.seed, 'model');
    return (conversation) => deal(conversation).index;
  }

  const ceilings: number[] = [];
  for (const weight of weights) ceilings.push((ceilings.at(-1) ?? 0) + weight);
  const total = ceilings.at(-1) ?? 0;
  return (conversation) => {
    const drawn = keyedRandom(plan.seed, 'model', conversation)() * total;
    return ceilings.findIndex((ceiling) => drawn <= ceiling);
  };
}

export function modelChooser(plan: Plan): ModelChooser {
  const names = plan.target.models.map((model) => model.name);
  if (names.length <= 1) return () => names[0] ?? '';
  const choose = indexChooser(plan);
  return (conversation, named) =>
    named !== null && names.includes(named) ? named : (names[choose(conversation)] ?? '');
}
