import type { Backend } from '../../core/backend.js';
import type { BackendSettings } from '../settings.js';
import { decodeByTemplate } from './decode.js';
import { templateEncoder } from './encode.js';
import { readTemplate } from './read.js';

/** A back end that a YAML or JSON file describes. */
export async function loadTemplate(file: string, settings: BackendSettings): Promise<Backend> {
  const template = await readTemplate(file);
  return {
    framing: template.framing,
    streams: settings.stream,
    marksEnd: template.done !== null || template.finishReason.length > 0,
    encode: templateEncoder(template, file, settings),
    decode: (frame, reply) => decodeByTemplate(frame, reply, template),
  };
}
