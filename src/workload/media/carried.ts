import type { Backend } from '../../core/backend.js';
import { type UserError, userError } from '../../core/errors.js';
import { isTranscription } from '../../core/media.js';
import type { Plan } from '../../core/plan.js';
import type { MediaPart } from '../../core/turn.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { printable } from '../../io/text.js';

const CARRIERS = {
  image: 'openai-chat, openai-responses, anthropic or ollama',
  audio: 'openai-chat, openai-responses or openai-transcriptions',
  video: 'openai-chat',
};

/** Protocols that take only the bytes, and no address. */
const INLINE_ONLY: Readonly<Record<string, readonly MediaPart['kind'][]>> = {
  ollama: ['image'],
  'openai-responses': ['audio'],
  'openai-transcriptions': ['audio'],
};

function kindsIn({
  images,
  audio,
  dataset,
}: WorkloadEntry): [kind: MediaPart['kind'], flag: string][] {
  const kinds: [MediaPart['kind'], string][] = [];
  if (images) kinds.push(['image', '--images']);
  if (audio) kinds.push(['audio', '--audio-seconds']);
  for (const kind of dataset?.media?.kinds ?? []) kinds.push([kind, '--dataset']);
  return kinds;
}

export function sendsMedia({ workload }: Pick<Plan, 'workload'>): boolean {
  return workload.parts.some((part) => kindsIn(part).length > 0);
}

function notCarried({ target }: Plan, what: string, fix: string): UserError {
  const problem = `The back end ${printable(target.backend)} cannot send ${what}.`;
  return userError('media-not-carried', { problem, fix });
}

function checkEntry(plan: Plan, part: WorkloadEntry, { carries = [] }: Backend): void {
  const [kind, flag] = kindsIn(part).find(([it]) => !carries.includes(it)) ?? [];
  if (kind !== undefined) {
    const skip = flag === '--dataset' ? ' --no-dataset-media sends the text alone.' : '';
    const fix = `Use --backend ${CARRIERS[kind]}, or a template or module that sends it.${skip}`;
    throw notCarried(plan, `the ${kind} input of ${flag}`, fix);
  }

  const inlineOnly = INLINE_ONLY[plan.target.backend] ?? [];
  const remote = part.dataset?.media?.remoteKinds.find((it) => inlineOnly.includes(it));
  if (remote !== undefined) {
    const fix =
      'loadgen downloads nothing. Save the files beside the dataset, and give their paths.';
    throw notCarried(plan, `the dataset's ${remote} URLs`, fix);
  }
  if (isTranscription(plan.target) && kindsIn(part).length !== 1) {
    const fix = 'Give either --audio-seconds, or a dataset with an "audio" column.';
    throw notCarried(plan, 'a request without exactly one clip of audio', fix);
  }
}

/** Refuses a prepared workload with media that the back end would leave out. */
export function checkMediaCarried(plan: Plan, backend: Backend): void {
  for (const part of plan.workload.parts) checkEntry(plan, part, backend);
}
