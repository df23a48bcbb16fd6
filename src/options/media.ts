import { conflict } from '../core/errors.js';
import { isTranscription } from '../core/media.js';
import type { Target } from '../core/plan.js';
import type { AudioSpec, WorkloadEntry, WorkloadSpec } from '../core/workload.js';
import { fixed, meanOf } from '../workload/distribution.js';
import { isGiven, type ParsedOptions } from './parse.js';

const TRANSCRIBED_SECONDS = 10;
const IMAGE_KEYS = ['imageSize', 'imageFormat', 'imagePool'] as const;

/** The synthetic media of one workload. Any flag about images implies one image. */
export function syntheticMediaOf(options: ParsedOptions): Pick<WorkloadEntry, 'images' | 'audio'> {
  const { imageSize: sizes, imageFormat: format, imagePool: pool } = options;
  const { audioSeconds: seconds, audioSampleRate: sampleRate } = options;

  const isImplied = IMAGE_KEYS.some((key) => isGiven(options.given, key));
  const count = options.images ?? fixed(isImplied ? 1 : 0);
  return {
    ...(meanOf(count) > 0 && { images: { count, sizes, format, pool } }),
    ...(seconds !== null && { audio: { seconds, sampleRate } }),
  };
}

/** OpenAI's transcriptions have no output limit, so vLLM's field is sent only if one was given. */
export function withTranscriptLimit(target: Target, { outputTokens }: ParsedOptions): Target {
  if (!isTranscription(target) || outputTokens === null) return target;
  if (outputTokens.kind !== 'fixed') {
    throw conflict('A transcription takes one output limit.', 'Give --output-tokens as a number.');
  }
  const extraBody = { max_completion_tokens: outputTokens.mean, ...target.extraBody };
  return { ...target, extraBody };
}

/** A transcription is one clip and no text, so no length of text may keep it from being sent. */
export function forTranscription(workload: WorkloadSpec, options: ParsedOptions): WorkloadSpec {
  if (workload.multiTurn) {
    throw conflict('A transcription has no turns.', 'Leave out --multi-turn and --turns.');
  }
  const audio: AudioSpec = {
    seconds: fixed(TRANSCRIBED_SECONDS),
    sampleRate: options.audioSampleRate,
  };
  const parts = workload.parts.map((part) => ({
    ...(part.dataset === null && { audio }),
    ...part,
    input: part.input && fixed(1),
    output: options.outputTokens ?? fixed(1),
    prefix: null,
  }));
  return { ...workload, parts };
}
