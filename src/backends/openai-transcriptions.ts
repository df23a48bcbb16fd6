import type { Backend, ReplySink } from '../core/backend.js';
import { isJsonObject, type JsonObject, listOf } from '../core/json.js';
import { audioFormat, mediaOf, requireInline } from '../core/media.js';
import type { Turn } from '../core/turn.js';
import { asCount, asObject, asText, isDone, readEvent, unexpectedFrame } from './frame.js';
import { readCompletion } from './openai.js';
import { type BackendSettings, withUserFields } from './settings.js';

/** Fixed, so that a seed gives the same bytes. It is too long to occur in a file by chance. */
const BOUNDARY = 'loadgen-7d1f0c9b52e84a36b0f4c1a9e3d5';
/** With these, the reply is the transcript itself. */
const PLAIN_FORMATS = ['text', 'srt', 'vtt'];

function partHead(name: string, more = ''): string {
  const escaped = name.replace(/["\r\n]/g, encodeURIComponent);
  return `--${BOUNDARY}\r\nContent-Disposition: form-data; name="${escaped}"${more}\r\n\r\n`;
}

/** A list is one part for each item, under a name that ends in `[]`. */
function fieldParts([name, value]: [string, unknown]): string[] {
  const partName = Array.isArray(value) && !name.endsWith('[]') ? `${name}[]` : name;
  return listOf(value).map((item) => {
    const text = typeof item === 'string' ? item : JSON.stringify(item);
    return `${partHead(partName)}${text}\r\n`;
  });
}

function multipartBody(fields: JsonObject, turn: Turn): Buffer {
  const clips = mediaOf(turn);
  const [clip] = clips;
  if (clip === undefined || clips.length > 1) {
    throw new Error(`A transcription takes one audio clip, and this request has ${clips.length}.`);
  }

  const { type, base64 } = requireInline(clip);
  const format = audioFormat(type);
  const fileHead = partHead('file', `; filename="audio.${format}"\r\nContent-Type: ${type}`);
  return Buffer.concat([
    Buffer.from(Object.entries(fields).flatMap(fieldParts).join('') + fileHead),
    Buffer.from(base64, 'base64'),
    Buffer.from(`\r\n--${BOUNDARY}--\r\n`),
  ]);
}

/** vLLM streams chunks like those of a chat. OpenAI streams deltas, and then the whole text. */
function readTranscript(event: JsonObject, reply: ReplySink): void {
  if (Array.isArray(event.choices)) {
    readCompletion(event, reply);
  } else if (event.type === 'transcript.text.delta' || event.type === 'transcript.text.segment') {
    reply.text(asText(event.delta ?? event.text));
    reply.state = 'streamed';
  } else if (typeof event.text === 'string') {
    if (reply.state !== 'streamed') reply.text(event.text);
    const usage = asObject(event.usage);
    reply.usage(asCount(usage.input_tokens), asCount(usage.output_tokens));
    reply.end();
  } else if (event.type === undefined) {
    throw unexpectedFrame('a transcript with "text"');
  }
}

function decode(frame: Buffer, reply: ReplySink): void {
  if (isDone(frame)) {
    reply.end();
    return;
  }
  const event = readEvent(frame, reply);
  if (isJsonObject(event)) readTranscript(event, reply);
}

function decodePlain(frame: Buffer, reply: ReplySink): void {
  reply.text(frame.toString());
  reply.end();
}

export function openAiTranscriptions(settings: BackendSettings): Backend {
  const isPlain = PLAIN_FORMATS.includes(asText(settings.extraBody.response_format));
  const stream = settings.stream && !isPlain;
  const streamFields = stream && { stream, stream_include_usage: settings.dialect.streamUsage };
  return {
    framing: stream ? 'sse' : 'json',
    marksEnd: true,
    // A clip without speech has an empty transcript.
    generates: false,
    carries: ['audio'],
    encode(turn) {
      const fields = {
        model: turn.model || undefined,
        ...streamFields,
        ignore_eos: settings.requiresIgnoreEos || undefined,
      };
      return {
        path: '/v1/audio/transcriptions',
        headers: { 'content-type': `multipart/form-data; boundary=${BOUNDARY}` },
        body: multipartBody(withUserFields(fields, turn, settings), turn),
      };
    },
    decode: isPlain ? decodePlain : decode,
  };
}
