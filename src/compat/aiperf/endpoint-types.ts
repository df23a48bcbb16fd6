/** The values of `--endpoint-type`. */

import { readChoice } from '../../io/values.js';
import { unsupportedFlag } from '../flag-table.js';

export interface EndpointType {
  readonly name: string;
  readonly backend: string;
  /** Given where it differs from the back end's own. */
  readonly route?: string;
  readonly task: 'generate' | 'embed' | 'rank' | 'transcribe';
}

const TYPES: readonly EndpointType[] = [
  { name: 'chat', backend: 'openai-chat', task: 'generate' },
  { name: 'completions', backend: 'openai-completions', task: 'generate' },
  { name: 'responses', backend: 'openai-responses', task: 'generate' },
  { name: 'messages', backend: 'anthropic', task: 'generate' },
  { name: 'huggingface_generate', backend: 'tgi', task: 'generate' },
  { name: 'embeddings', backend: 'openai-embeddings', task: 'embed' },
  { name: 'nim_embeddings', backend: 'openai-embeddings', task: 'embed' },
  { name: 'nim_rankings', backend: 'rerank', route: '/v1/ranking', task: 'rank' },
  { name: 'cohere_rankings', backend: 'rerank', route: '/v2/rerank', task: 'rank' },
  { name: 'hf_tei_rankings', backend: 'tei-rerank', task: 'rank' },
  { name: 'audio_transcription', backend: 'openai-transcriptions', task: 'transcribe' },
];
const NOT_BUILT_IN =
  /^(chat_embeddings|image_(generation|edit|retrieval)|video_generation|solido_rag|raw|template)$/;

export const ENDPOINT_TYPE_NAMES = TYPES.map(({ name }) => name);

/** AIPerf reads the name of a choice in any letter case, and with hyphens or underscores. */
export function choiceName(value: unknown): string {
  return String(value).toLowerCase().replaceAll('-', '_');
}

export function readEndpointType(flag: string, value: unknown): EndpointType {
  const name = choiceName(value);
  if (NOT_BUILT_IN.test(name)) {
    const fix = 'Describe it in a template, and give that file as --backend.';
    throw unsupportedFlag(`${flag} ${name}`, 'loadgen has no such wire format built in', fix);
  }
  const known = readChoice(flag, name, ENDPOINT_TYPE_NAMES);
  return TYPES.find((type) => type.name === known) as EndpointType;
}
