import { setTimeout as delay } from 'node:timers/promises';
import { nowUs } from '../core/clock.js';
import { UserError } from '../core/errors.js';
import { formatMs } from '../io/text.js';
import { type PreflightSettings, preflightError } from './settings.js';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const STATUS_EVERY_US = 15e6;

/** What a server looks like while it starts: no address or port yet, or no model loaded. */
const STARTING_CODES = new Set(['server-unreachable', 'server-not-ready', 'no-models']);

/** Repeats `attempt` while it fails as it would on a server that is starting, up to `--wait`. */
export async function waitForServer<Result>(
  settings: PreflightSettings,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const { waitMs, notifier, signal } = settings;
  const deadlineUs = nowUs() + waitMs * 1000;
  let quietUntilUs = 0;

  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof UserError && STARTING_CODES.has(error.code))) throw error;

      const leftMs = (deadlineUs - nowUs()) / 1000;
      if (leftMs <= 0) {
        const advice =
          waitMs > 0
            ? `It stayed so for the ${formatMs(waitMs)} of --wait.`
            : 'If the server is still starting, add --wait 5m.';
        const { code, problem, evidence, fix } = error;
        throw preflightError(code, { problem, evidence, fix: [fix, advice].join('\n').trim() });
      }
      if (nowUs() >= quietUntilUs) {
        quietUntilUs = nowUs() + STATUS_EVERY_US;
        notifier.status(`${error.problem} Waiting for up to ${formatMs(leftMs)} more.`);
      }
      await delay(Math.min(pauseMs, leftMs), null, { signal }).catch(() =>
        signal?.throwIfAborted(),
      );
    }
  }
}
