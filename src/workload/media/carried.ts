import type { Backend } from '../../core/backend.js';
import { type UserError, userError } from '../../core/errors.js';
import { isTranscription } from '../../core/media.js';
import type { Plan } from '../../core/plan.js';
import type { MediaPart } from '../../core/turn.js';
import type { DatasetMedia, WorkloadEntry } from '../../core/workload.js';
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

/** The kinds of a dataset's media that the back end cannot send, so that its rows go without them. */
export function uncarriedKinds(
  { kinds, remoteKinds }: DatasetMedia,
  { target }: Plan,
  { carries = [] }: Backend,
): MediaPart['kind'][] {
  const inlineOnly = INLINE_ONLY[target.backend] ?? [];
  return kinds.filter(
    (kind) => !carries.includes(kind) || (inlineOnly.includes(kind) && remoteKinds.includes(kind)),
  );
}

function notCarried({ target }: Plan, what: string, fix: string): UserError {
  const problem = `The back end ${printable(target.backend)} cannot send ${what}.`;
  return userError('media-not-carried', { problem, fix });
}

function checkEntry(plan: Plan, part: WorkloadEntry, { carries = [] }: Backend): void {
  const [kind, flag] = kindsIn(part).find(([it]) => !carries.includes(it)) ?? [];
  if (kind !== undefined) {
    const fix = `Use --backend ${CARRIERS[kind]}, or a template or module that sends it.`;
    throw notCarried(plan, `the ${kind} input of ${flag}`, fix);
  }

  if (isTranscription(plan.target) && part.dataset?.media?.remoteKinds.includes('audio')) {
    const fix =
      'loadgen downloads nothing. Save the files beside the dataset, and give their paths.';
    throw notCarried(plan, "the dataset's audio URLs", fix);
  }
  if (isTranscription(plan.target) && kindsIn(part).length !== 1) {
    const fix = 'Give either --audio-seconds, or a dataset with an "audio" column.';
    throw notCarried(plan, 'a request without exactly one clip of audio', fix);
  }
}

/** Refuses media that a flag asks for and the back end would leave out, and unusable clips. */
export function checkMediaCarried(plan: Plan, backend: Backend): void {
  for (const part of plan.workload.parts) checkEntry(plan, part, backend);
}
