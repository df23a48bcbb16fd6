import type { Plan } from '../core/plan.js';
import type { Outline, Workload } from '../core/workload.js';
import { ScriptedConversation } from './sessions/conversation.js';
import { graphOf, LONE_REQUEST } from './sessions/graph.js';
import type { Mix } from './sessions/mix.js';
import { isExact, openMix, sizerFor, writerFor } from './sessions/sources.js';
import { asText } from './synthetic/text-writer.js';

/**
 * Does all slow work up front, so that building a conversation takes microseconds under load. With
 * `defersText`, a turn holds placeholders, and its body must go through `fillBody` at once.
 */
export async function openWorkload(plan: Plan, defersText = false): Promise<Workload> {
  const sizer = await sizerFor(plan.workload);
  const mix = await openMix(plan, sizer);
  const writeBytes = writerFor(plan, sizer);
  const deferred = defersText
    ? new (await import('./synthetic/deferred-text.js')).DeferredText(writeBytes)
    : undefined;
  const write = deferred?.write ?? asText(writeBytes);
  const context = { seed: plan.seed, write, isCounted: isExact(sizer) };

  return {
    conversation(index) {
      const assignment = mix.assign(index);
      const reading = assignment.source.read(assignment.script);
      if (reading === null) return new ScriptedConversation(index, assignment, context, null);
      return reading.then((row) => new ScriptedConversation(index, assignment, context, row));
    },
    fillBody: deferred && ((body) => deferred.fill(body)),
    close: () => mix.close(),
  };
}

/** An outline has no `close`, and a study opens one per run, so files close on garbage collection. */
const openFiles = new FinalizationRegistry<Mix>((mix) => void mix.close());

/** The turn counts, graphs and arrival times that the scheduler needs from a prepared workload. */
export async function openOutline(plan: Plan): Promise<Outline> {
  const { multiTurn, timed } = plan.workload;
  const isPaced = plan.load.paces !== undefined;
  if (!multiTurn && !timed && !isPaced)
    return { turns: () => 1, graph: () => LONE_REQUEST, startUs: () => null };

  const mix = await openMix(plan, await sizerFor(plan.workload));
  const inUse = { ...mix };
  openFiles.register(inUse, mix);
  return {
    turns: (conversation) => (multiTurn ? inUse.assign(conversation).script.steps.length : 1),
    graph(conversation) {
      const { script, part } = inUse.assign(conversation);
      return graphOf(script, part, plan.seed, conversation);
    },
    startUs: (conversation) => inUse.sources[0]?.startUs(conversation) ?? null,
    ...(isPaced && { pacedArrivals: () => inUse.pacedArrivals() }),
  };
}
