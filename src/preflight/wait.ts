import { nowUs } from '../core/clock.js';
import { UserError } from '../core/errors.js';
import { formatMs } from '../io/text.js';
import { waitUntil } from '../io/wait.js';
import { type PreflightSettings, preflightError } from './settings.js';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const STATUS_EVERY_US = 15e6;

/** What a server looks like while it starts: no address or port yet, or no model loaded. */
const STARTING_CODES = ['server-unreachable', 'server-not-ready', 'no-models'] as const;

/** Repeats `attempt` while it fails as it would on a server that is starting, up to `--wait`. */
export async function waitForServer<Result>(
  settings: PreflightSettings,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const { waitMs, notifier, signal } = settings;
  const deadlineUs = nowUs() + waitMs * 1000;
  let quietUntilUs = 0;

  const onFailure = (error: unknown): null => {
    if (!(error instanceof UserError)) throw error;
    const code = STARTING_CODES.find((starting) => starting === error.code);
    if (code === undefined) throw error;

    const { problem, evidence, fix } = error;
    const leftMs = (deadlineUs - nowUs()) / 1000;
    if (leftMs <= 0) {
      const advice =
        waitMs > 0
          ? `It stayed so for the ${formatMs(waitMs)} of --wait.`
          : 'If the server is still starting, add --wait 5m.';
      throw preflightError(code, { problem, evidence, fix: [fix, advice].join('\n').trim() });
    }
    if (nowUs() >= quietUntilUs) {
      quietUntilUs = nowUs() + STATUS_EVERY_US;
      notifier.status(`${problem} Waiting for up to ${formatMs(leftMs)} more.`);
    }
    return null;
  };
  const intervalMs = (count: number): number =>
    Math.min(
      FIRST_PAUSE_MS * 2 ** count,
      LONGEST_PAUSE_MS,
      Math.max(0, deadlineUs - nowUs()) / 1000,
    );
  const { result } = await waitUntil(() => attempt().then((result) => ({ result }), onFailure), {
    intervalMs,
    signal,
  });
  return result;
}
