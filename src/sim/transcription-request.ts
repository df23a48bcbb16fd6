import { type CompletionRequest, readModel } from './completion-request.js';
import { HttpError } from './http-error.js';
import type { HttpRequest } from './http-reader.js';
import { audioSeconds, audioWords } from './media.js';
import { Prompt } from './prompt.js';
import type { SimSettings } from './settings.js';

/** About the pace of speech. */
const TOKENS_PER_SECOND = 3;
const HEAD_END = '\r\n\r\n';

/** The parts of a `multipart/form-data` body, by name. */
function readForm({ headers, body }: HttpRequest): Map<string, Buffer> {
  const boundary = /boundary="?([^";]+)/.exec(headers.get('content-type') ?? '')?.[1];
  if (boundary === undefined) throw new HttpError(400, 'The body must be multipart/form-data.');

  const parts = new Map<string, Buffer>();
  for (let start = body.indexOf(`--${boundary}`); start !== -1; ) {
    const headEnd = body.indexOf(HEAD_END, start);
    const end = headEnd === -1 ? -1 : body.indexOf(`\r\n--${boundary}`, headEnd + HEAD_END.length);
    const name = /; name="([^"]*)"/.exec(body.toString('utf8', start, headEnd))?.[1];
    if (name !== undefined && end !== -1) {
      parts.set(name, body.subarray(headEnd + HEAD_END.length, end));
    }
    start = end;
  }
  return parts;
}

export function readTranscriptionRequest(
  http: HttpRequest,
  settings: SimSettings,
): CompletionRequest {
  const form = readForm(http);
  const field = (name: string): string | undefined => form.get(name)?.toString();
  const isOn = (name: string): boolean => field(name)?.toLowerCase() === 'true';
  const file = form.get('file');
  if (file === undefined) throw new HttpError(400, '`file` is required.', 'file');

  const model = readModel(field('model'), settings);
  const prompt = new Prompt(audioWords(file), model, settings.cache.blockSize);
  const spoken = Math.ceil(audioSeconds(file) * TOKENS_PER_SECOND);
  const limit = Math.floor(Number(field('max_completion_tokens')));
  const maxTokens = limit >= 1 ? Math.min(limit, spoken) : spoken;
  if (prompt.tokens + maxTokens > settings.contextTokens) {
    throw new HttpError(400, `The audio is over the context of ${settings.contextTokens} tokens.`);
  }

  const isStreamed = isOn('stream');
  const includesUsage = !isStreamed || isOn('stream_include_usage');
  return { route: 'transcriptions', model, prompt, maxTokens, isStreamed, includesUsage };
}
