import { isDeepStrictEqual } from 'node:util';
import { NO_SECRETS } from '../../core/secrets.js';
import { printable } from '../../io/text.js';
import { shellLine } from '../../options/command.js';
import type { Replica } from '../replica.js';

/** Quotes text as one shell word and strips control characters, since it may come from a server. */
export function shellWord(text: string): string {
  return shellLine([printable(text, 1000)]);
}

/** New values for flags that take one. An empty list removes the flag. */
export type FlagChanges = Readonly<Record<string, readonly string[]>>;

/** The run's own command, with some flags changed. */
export function commandWith({ plan, secrets }: Replica, changes: FlagChanges): string {
  // The seed is left out, so that running the command twice does not hit a warm prefix cache.
  const replaced = new Set([...Object.keys(changes), '--seed']);
  const isReplaced = (word: string, at: number): boolean =>
    replaced.has(word.split('=')[0] ?? '') || replaced.has(plan.command[at - 1] ?? '');

  const changed = Object.entries(changes).flatMap(([flag, values]) =>
    values.flatMap((value) => [flag, value]),
  );
  const kept = plan.command.filter((word, at) => !isReplaced(word, at));
  const line = ['loadgen', ...changed, ...kept].map(shellWord).join(' ');
  return isDeepStrictEqual(secrets, NO_SECRETS) ? line : `${line}  # and your keys and headers`;
}
