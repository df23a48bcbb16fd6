import { makeReplica } from '../../src/sim/fleet.js';
import { Prompt } from '../../src/sim/prompt.js';
import { readSimSettings } from '../../src/sim/settings.js';

export const words = (count, word = 'w') => `${word} `.repeat(count);

/** One replica on a clock that jumps from one timer entry to the next. Each fires `lateMs` late. */
export function virtualReplica(options, lateMs = 0) {
  const entries = [];
  let clockMs = 0;
  const set = (entry) => {
    const at = entries.findLastIndex((other) => other.dueUs <= entry.dueUs) + 1;
    entries.splice(at, 0, entry);
  };
  const replica = makeReplica(readSimSettings(options), { set });

  function runUntil(untilMs = Number.POSITIVE_INFINITY) {
    while (entries.length > 0 && entries[0].dueUs / 1000 + lateMs <= untilMs) {
      const entry = entries.shift();
      clockMs = entry.dueUs / 1000 + lateMs;
      entry.fire();
    }
  }

  function send(atMs, text, outputTokens) {
    runUntil(atMs);
    const seen = { cached: null, tokensMs: [], cancel: null };
    seen.cancel = replica.submit({
      prompt: new Prompt(text, 'model', 16),
      outputTokens,
      arrivalUs: atMs * 1000,
      begin: (_, cached) => {
        seen.cached = cached;
      },
      emitToken: () => seen.tokensMs.push(clockMs),
    });
    return seen;
  }

  return { replica, send, runUntil };
}
