import type { Plan } from '../core/plan.js';
import { printable } from '../core/text.js';

/** Text as one word of a shell command. A server chooses some of it, so it is always made safe. */
export function shellWord(text: string): string {
  const word = printable(text, 1000);
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** New values for flags that take one. An empty list removes the flag. */
export type FlagChanges = Readonly<Record<string, readonly string[]>>;

/** The run's own command, with some flags changed. */
export function commandWith(plan: Plan, changes: FlagChanges): string {
  // The seed is left out: a command that is pasted twice should not meet a warm prefix cache.
  const replaced = new Set([...Object.keys(changes), '--seed']);
  const isReplaced = (word: string, at: number): boolean =>
    replaced.has(word.split('=')[0] ?? '') || replaced.has(plan.command[at - 1] ?? '');

  const changed = Object.entries(changes).flatMap(([flag, values]) =>
    values.flatMap((value) => [flag, value]),
  );
  const kept = plan.command.filter((word, at) => !isReplaced(word, at));
  return ['loadgen', ...changed, ...kept].map(shellWord).join(' ');
}
