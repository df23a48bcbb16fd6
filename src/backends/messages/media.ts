/** A message with media, as each protocol takes it. */
import type { JsonObject } from '../../core/json.js';
import { audioFormat, inlineData, orderedContent, requireInline } from '../../core/media.js';
import type { MediaPart, Message } from '../../core/turn.js';

function partsOf(
  message: Message,
  textType: string,
  mediaPart: (part: MediaPart) => JsonObject,
): JsonObject[] {
  return orderedContent(message).map((piece) =>
    typeof piece === 'string' ? { type: textType, text: piece } : mediaPart(piece),
  );
}

function inputAudio(part: MediaPart): JsonObject {
  const { type, base64: data } = requireInline(part);
  return { type: 'input_audio', input_audio: { data, format: audioFormat(type) } };
}

/** `audio_url` and `video_url` are not OpenAI's, but vLLM and SGLang take them. */
export function chatParts(message: Message): JsonObject[] {
  return partsOf(message, 'text', (part) => {
    if (part.kind === 'audio' && inlineData(part) !== null) return inputAudio(part);
    const type = `${part.kind}_url`;
    return { type, [type]: { url: part.url, detail: part.detail } };
  });
}

/** The API's schema requires `detail`, and vLLM enforces that. */
export function responsesParts(message: Message): JsonObject[] {
  return partsOf(message, 'input_text', (part) =>
    part.kind === 'audio'
      ? inputAudio(part)
      : { type: 'input_image', image_url: part.url, detail: part.detail ?? 'auto' },
  );
}

export function anthropicParts(message: Message): JsonObject[] {
  return partsOf(message, 'text', (part) => {
    const inline = inlineData(part);
    const source = inline
      ? { type: 'base64', media_type: inline.type, data: inline.base64 }
      : { type: 'url', url: part.url };
    return { type: 'image', source };
  });
}

export function ollamaImages(media: readonly MediaPart[] = []): string[] | undefined {
  return media.length === 0 ? undefined : media.map((part) => requireInline(part).base64);
}
