/** Checks the graph of a session that was read from a file or generated. */
import { type UserError, userError } from '../../core/errors.js';
import { formatNumber, printable } from '../../io/text.js';
import type { ScriptTurn } from './script.js';

/** Each is far above real use. */
export const SESSION_LIMITS = {
  steps: 20_000,
  /** Levels of sub-agents below the main agent. */
  depth: 16,
  /** Steps that wait for one step, or for the session's start. */
  fanOut: 1000,
} as const;

const MAX_NAMES_SHOWN = 8;

/** Something in a file that refers to others by name, such as a span or a row with a parent. */
export interface NamedNode {
  readonly id: string;
  readonly after: readonly string[];
  /** Its file and line, such as `agents.jsonl, line 7`. */
  readonly where: string;
}

export function badSession(
  where: string,
  problem: string,
  fix: string,
  evidence?: string,
): UserError {
  return userError('bad-session', { problem: `${where}: ${problem}.`, evidence, fix });
}

function nameOf(id: string): string {
  return `"${printable(id, 60)}"`;
}

function byId<Node extends NamedNode>(nodes: readonly Node[]): Map<string, Node> {
  const found = new Map<string, Node>();
  for (const node of nodes) {
    const first = found.get(node.id);
    if (first !== undefined) {
      const problem = `the id ${nameOf(node.id)} is used twice`;
      throw badSession(node.where, problem, 'Give each its own id.', `See also ${first.where}.`);
    }
    found.set(node.id, node);
  }
  return found;
}

function cycleError(cycle: readonly NamedNode[], start: NamedNode): UserError {
  const names = cycle.slice(0, MAX_NAMES_SHOWN).map(({ id }) => nameOf(id));
  if (cycle.length > MAX_NAMES_SHOWN) names.push('...');
  const evidence = `The cycle is ${[...names, nameOf(start.id)].join(' -> ')}.`;
  const problem = `${nameOf(start.id)} depends on itself`;
  return badSession(start.where, problem, 'Remove one of these links.', evidence);
}

/**
 * Orders nodes so that each follows those that it names, and otherwise as given. Refuses a cycle, a
 * missing parent and a repeated id. It does not recurse, since a chain may be very long.
 */
export function inDependencyOrder<Node extends NamedNode>(nodes: readonly Node[]): Node[] {
  const known = byId(nodes);
  const ordered = new Set<Node>();
  const entered = new Set<Node>();

  for (const start of nodes) {
    const stack = [{ node: start, next: 0 }];
    for (let top = stack.at(-1); top !== undefined; top = stack.at(-1)) {
      entered.add(top.node);
      const id = top.node.after[top.next++];
      if (id === undefined) {
        ordered.add(top.node);
        stack.pop();
        continue;
      }

      const parent = known.get(id);
      if (parent === undefined) {
        const problem = `${nameOf(top.node.id)} depends on ${nameOf(id)}, which is missing`;
        throw badSession(top.node.where, problem, 'Add it, or remove the link.');
      }
      if (ordered.has(parent)) continue;
      if (entered.has(parent)) {
        const path = stack.map(({ node }) => node);
        throw cycleError(path.slice(path.indexOf(parent)), parent);
      }
      stack.push({ node: parent, next: 0 });
    }
  }
  return [...ordered];
}

type StepLinks = Pick<ScriptTurn, 'after' | 'depth' | 'pauseMs' | 'notBeforeMs'>;

/** Refuses a script that cannot be played. `where` gives a step's file and line. */
export function checkSession(
  { steps }: { readonly steps: readonly StepLinks[] },
  where: (step: number) => string,
): void {
  const overLimit = (step: number, limit: number, what: string): UserError =>
    badSession(
      where(step),
      `the session has more than ${formatNumber(limit)} ${what}`,
      'Split it into smaller sessions.',
    );
  const { steps: maxSteps, depth: maxDepth, fanOut: maxFanOut } = SESSION_LIMITS;
  if (steps.length > maxSteps) throw overLimit(maxSteps, maxSteps, 'requests');

  const dependants = new Map<number | null, number>();
  for (const [step, { after, depth = 0, pauseMs = 0, notBeforeMs = 0 }] of steps.entries()) {
    if (depth > maxDepth) throw overLimit(step, maxDepth, 'levels of sub-agents');
    if (![pauseMs, notBeforeMs].every((ms) => Number.isFinite(ms) && ms >= 0)) {
      throw badSession(where(step), 'a pause is not a time of 0 or more', 'Correct it.');
    }
    if (after?.some((earlier) => earlier >= step || steps[earlier] === undefined)) {
      const problem = 'a request waits for one that does not come before it';
      throw badSession(where(step), problem, 'Remove the link.');
    }

    for (const earlier of after?.length === 0 ? [null] : (after ?? [step - 1])) {
      const count = (dependants.get(earlier) ?? 0) + 1;
      if (count > maxFanOut) throw overLimit(step, maxFanOut, 'requests that start together');
      dependants.set(earlier, count);
    }
  }
}
