import { makeReplica } from '../../src/sim/fleet.js';
import { Prompt } from '../../src/sim/prompt.js';
import { readSimSettings } from '../../src/sim/settings.js';

export const words = (count, word = 'w') => `${word} `.repeat(count);

/** One replica on a clock that jumps from alarm to alarm. Each alarm rings `lateMs` late. */
export function virtualReplica(options, lateMs = 0) {
  const alarms = [];
  let clockMs = 0;
  const set = (alarm) => {
    const at = alarms.findLastIndex((other) => other.dueUs <= alarm.dueUs) + 1;
    alarms.splice(at, 0, alarm);
  };
  const replica = makeReplica(readSimSettings(options), { set });

  function runUntil(untilMs = Number.POSITIVE_INFINITY) {
    while (alarms.length > 0 && alarms[0].dueUs / 1000 + lateMs <= untilMs) {
      const alarm = alarms.shift();
      clockMs = alarm.dueUs / 1000 + lateMs;
      alarm.ring();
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
