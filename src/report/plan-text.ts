import { basename } from 'node:path';
import { generatesText } from '../core/batch.js';
import { isTranscription } from '../core/media.js';
import type { Load, Plan } from '../core/plan.js';
import { modelNamesOf, paceOf } from '../core/tenant.js';
import { endpointUrl } from '../core/url.js';
import type { Distribution, WorkloadEntry } from '../core/workload.js';
import { counted, formatMs, formatNumber, formatShare, printable } from '../io/text.js';

function describePace(load: Load): string {
  if (load.kind === 'trace') return "the trace's own times";
  if (load.sessions !== undefined) {
    const pace = load.userRate === undefined ? '' : `, paced to ${load.userRate} requests/s`;
    return `${counted(load.sessions, 'session')} at once${pace}`;
  }
  const stages = counted(load.stages.length, 'stage');
  if (load.kind === 'closed')
    return load.stages.length > 0 ? `closed loop in ${stages}` : 'closed loop';

  const process = load.arrival === 'gamma' ? `gamma, burstiness ${load.burstiness}` : load.arrival;
  const amount = ({ rate, stages: own }: Pick<Load, 'rate' | 'stages'>): string =>
    rate === null ? `in ${counted(own.length, 'stage')}` : `at ${rate} requests/s`;
  const paces = load.paces?.map((one) => `${one.workload ?? 'the others'} ${amount(one)}`);
  const pace =
    paces?.join(' and ') ?? (load.rate === null ? stages : `${load.rate} ${load.rateCounts}/s`);
  const cycle =
    load.onOff && `, ${formatMs(load.onOff.onMs)} on and ${formatMs(load.onOff.offMs)} off`;
  return `${pace} (${process})${cycle ?? ''}`;
}

/** Such as `200 requests/s (poisson), at most 1,600 open, for 30.0 s`. */
export function describeLoad(load: Load): string {
  const ends = [
    load.durationMs !== null && formatMs(load.durationMs),
    load.requests !== null && counted(load.requests, 'request'),
    load.sessionCount !== undefined && counted(load.sessionCount, 'session'),
  ].filter(Boolean);
  return [
    describePace(load),
    load.maxConcurrency !== null && `at most ${formatNumber(load.maxConcurrency)} open`,
    ends.length > 0 && `for ${ends.join(' or ')}`,
    load.sessionRampMs && `with a ramp of ${formatMs(load.sessionRampMs)}`,
    load.warmupMs > 0 && `after a warm-up of ${formatMs(load.warmupMs)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function describeAmount(amount: Distribution): string {
  if (amount.kind === 'uniform') {
    return `${formatNumber(amount.least)} to ${formatNumber(amount.most)}`;
  }
  const mean = formatNumber(amount.mean, Number.isInteger(amount.mean) ? 0 : 1);
  return mean + (amount.kind === 'fixed' ? '' : ` (${amount.kind} mean)`);
}

function describeMedia({ images, audio, batch }: WorkloadEntry): (string | undefined | null)[] {
  const sizes = images?.sizes
    .map(({ width, height }) => `${describeAmount(width)}×${describeAmount(height)}`)
    .join(' or ');
  return [
    images && `images: ${describeAmount(images.count)} of ${sizes}`,
    audio && `${describeAmount(audio.seconds)} s of audio`,
    batch?.size && `batches of ${describeAmount(batch.size)}`,
  ];
}

function describeTurns(turns: Distribution): string {
  return turns.kind === 'fixed' ? counted(turns.mean, 'turn') : `${describeAmount(turns)} turns`;
}

function describeAgent({ agent }: WorkloadEntry): string[] {
  if (agent === undefined) return [];
  const { tools, rounds, resultTokens, delayMs, subagents, compaction } = agent;
  return [
    counted(tools, 'tool'),
    `${describeAmount(rounds)} tool rounds a turn`,
    `results of ${describeAmount(resultTokens)} tokens after ${describeAmount(delayMs)} ms`,
    subagents &&
      `${describeAmount(subagents.count)} sub-agents in ${formatShare(subagents.share)} of rounds`,
    compaction && `compaction at ${describeAmount(compaction.at)} tokens`,
  ].filter((phrase) => phrase !== null);
}

function describePart(part: WorkloadEntry, target: Plan['target']): string {
  const { dataset, input, output, turns, multiTurn, prefix, systemTokens } = part;
  // A transcription's lengths are placeholders, and are not sent.
  const hasLengths = !isTranscription(target);
  return [
    dataset === null ? `synthetic${part.agent ? ' agents' : ''}` : basename(dataset.path),
    hasLengths &&
      input !== null &&
      `${describeAmount(input)} tokens in${part.agent ? ' each task' : ''}`,
    hasLengths &&
      output !== null &&
      generatesText(target) &&
      `${describeAmount(output)} tokens out`,
    multiTurn && (turns === null ? 'whole conversations' : describeTurns(turns)),
    prefix !== null &&
      `a shared prefix of ${counted(prefix.tokens, 'token')} in ${formatShare(prefix.share)}`,
    systemTokens && `a system prompt of ${counted(systemTokens, 'token')}`,
    ...describeAgent(part),
    ...describeMedia(part),
  ]
    .filter(Boolean)
    .join(', ');
}

/** Such as `synthetic, 512 tokens in, 128 tokens out`. It is the same for every seed and load. */
export function describeWorkload({ load, target, workload: { parts } }: Plan): string {
  const shareOf = ({ name, weight }: WorkloadEntry): string =>
    paceOf(load, name)?.workload === name ? '' : `weight ${weight}: `;
  const described = parts.map((part) =>
    part.name === null
      ? describePart(part, target)
      : `${part.name} (${shareOf(part)}${describePart(part, target)})`,
  );
  return printable(described.join(' and '), 1000);
}

/** Such as `llama at http://host:8000 (openai-chat)`. */
export function describeTarget(plan: Plan): string {
  const { target } = plan;
  const models = modelNamesOf(plan);
  const served = models.length > 3 ? counted(models.length, 'model') : models.join(', ');
  const where = `${target.endpoints.map(endpointUrl).join(', ')} (${target.backend})`;
  return printable(
    `${target.simulated ? 'SIMULATED ' : ''}${served === '' ? '' : `${served} at `}${where}`,
  );
}
