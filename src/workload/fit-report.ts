import { userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { counted, formatNumber } from '../io/text.js';
import type { FitCount, Room } from './fit.js';

/** Below this share of prompts that fit, what is left is no longer the workload that was asked for. */
const LEAST_DRAWN_SHARE = 0.02;

export interface FitSubject {
  /** Such as `prompts` or `prompts of "chat"`. */
  readonly noun: string;
  /** Whether lengths come from a tokenizer. */
  readonly isCounted: boolean;
  /** Whether a dropped prompt is replaced by a fresh draw. */
  readonly isDrawn: boolean;
  /** Whether the count is of one conversation that stands for all. */
  readonly isSample: boolean;
}

/** Refuses the run, or says what becomes of the prompts that cannot fit. */
export function reportFit(
  count: FitCount,
  room: Room,
  subject: FitSubject,
  notifier: Notifier,
): void {
  if (count.tooLong === 0 || room.limit === null) return;

  const isAll = count.tooLong === count.requests;
  const some = `${formatNumber(count.tooLong)} of ${formatNumber(count.requests)} ${subject.noun}`;
  const each = isAll ? `The ${subject.noun}` : `In each conversation, ${some}`;
  const problem = `${subject.isSample ? each : some} cannot fit the context of ${formatNumber(room.limit)} tokens`;
  const about = subject.isCounted ? '' : 'about ';
  const evidence =
    `The longest needs ${about}${counted(count.longest, 'token')} with its output and chat template.` +
    (subject.isCounted ? '' : ' Lengths are estimates without --tokenizer.');
  const shorten = subject.isDrawn ? '--input-tokens or --output-tokens' : '--output-tokens';

  if (room.tooLong === 'refuse') {
    const choices = isAll ? '--too-long cut' : '--too-long drop or --too-long cut';
    const fix = subject.isDrawn ? `Lower ${shorten}, or add ${choices}.` : `Add ${choices}.`;
    throw userError('prompts-too-long', { problem: `${problem}.`, evidence, fix });
  }
  const kept = count.requests - count.dropped;
  if (kept <= (subject.isDrawn ? count.requests * LEAST_DRAWN_SHARE : 0)) {
    throw userError('prompts-too-long', {
      problem: `${problem}, and --too-long ${room.tooLong} leaves ${kept === 0 ? 'none' : 'too few'}.`,
      evidence,
      fix: `Lower ${shorten}.`,
    });
  }

  const unsaved = count.dropped > 0 ? `, but ${formatNumber(count.dropped)} dropped` : '';
  const fates = { drop: 'dropped', cut: `cut to fit${unsaved}`, send: 'sent as they are' };
  notifier.warn({
    code: 'prompts-too-long',
    message: `${problem}: they are ${fates[room.tooLong]}. ${evidence}`,
  });
}
