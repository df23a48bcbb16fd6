/** `--scenario`, which fixes the rules of a published benchmark so that its results compare. */

import { userError } from '../../core/errors.js';
import { oneOf } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import type { AiperfArgs } from './args.js';

const AGENTX = 'inferencex-agentx-mvp';
const AGENTX_DURATION = '1800s';
const UNMET_RULES = [
  'time is skipped whenever every session has been idle for 10 s, and loadgen keeps each pause',
  'a session that starts part-way has its history sent first, unmeasured, and loadgen sends it cold',
  "each session's first turn begins with a marker of its own, and loadgen changes only recycled sessions",
];

/** The settings that the scenario implies. No run of loadgen's is valid for it. */
export function translateScenario({ line, notifier }: AiperfArgs): RunOptions {
  if (line.read('--scenario', oneOf([AGENTX])) === undefined) return {};
  const rules = UNMET_RULES.map((rule) => `- ${rule}`).join('\n');
  if (!line.has('--unsafe-override')) {
    throw userError('unsupported-flag', {
      problem: `--scenario ${AGENTX} has rules that loadgen cannot meet.`,
      evidence: rules,
      fix: 'Add --unsafe-override to replay the sessions anyway, with submission_valid: false.',
    });
  }
  notifier.note(`The result is not valid for ${AGENTX}, since these rules are not met:\n${rules}`);
  line.markUsed('--streaming');
  const duration = line.isPresent('--benchmark-duration') ? undefined : AGENTX_DURATION;
  return { stream: true, ignoreEos: true, ...(duration && { duration }) };
}
