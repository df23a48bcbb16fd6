/** Images, audio and video in a request. */
import type { Target } from './plan.js';
import type { MediaPart, Message, Turn } from './turn.js';

export const MEDIA_LIMITS = {
  /** JPEG's own limit is 65,535, and an 8K photo is 7,680 wide. */
  imageSide: 8192,
  imagesPerMessage: 256,
  audioSeconds: 3600,
  /** One file or inline item of a dataset. */
  itemBytes: 100 * 1024 * 1024,
  /** All the media of one request. In base64 it must fit in a string. */
  requestBytes: 256 * 1024 * 1024,
} as const;

/** What one request carried. */
export interface MediaCounts {
  readonly images: number;
  readonly videos: number;
  readonly audioClips: number;
  /** Null if a clip's length is unknown, as with one that the server fetches. */
  readonly audioSeconds: number | null;
}

export function hasMedia({ messages }: Turn): boolean {
  return messages.some((message) => message.media !== undefined);
}

export function mediaOf({ messages }: Turn): MediaPart[] {
  return messages.flatMap((message) => message.media ?? []);
}

export function countMedia(turn: Turn): MediaCounts {
  const parts = mediaOf(turn);
  const ofKind = (kind: MediaPart['kind']) => parts.filter((part) => part.kind === kind);
  const seconds = ofKind('audio').reduce((sum, clip) => sum + (clip.seconds ?? Number.NaN), 0);
  return {
    images: ofKind('image').length,
    videos: ofKind('video').length,
    audioClips: ofKind('audio').length,
    audioSeconds: Number.isNaN(seconds) ? null : seconds,
  };
}

/** The media type and content of a base64 `data:` URI. Null for any other address. */
export function inlineData({
  url,
}: Pick<MediaPart, 'url'>): { type: string; base64: string } | null {
  const [head, type = ''] = /^data:([^;,]*)[^,]{0,200};base64,/i.exec(url) ?? [];
  return head === undefined ? null : { type, base64: url.slice(head.length) };
}

const AUDIO_FORMATS: Readonly<Record<string, string>> = {
  mpeg: 'mp3',
  mp4: 'm4a',
  wave: 'wav',
  'vnd.wave': 'wav',
};

/** The file extension for a media type such as `audio/mpeg`, which APIs call its format. */
export function audioFormat(type: string): string {
  const subtype = type.toLowerCase().replace(/^.*\/(x-)?/, '');
  return AUDIO_FORMATS[subtype] ?? subtype.replace(/\W/g, '');
}

/** A message's text and media in their order, without empty text. */
export function orderedContent({ content, media = [] }: Message): (string | MediaPart)[] {
  const pieces: (string | MediaPart)[] = [];
  let start = 0;
  for (const part of media) {
    const end = Math.max(start, content.length - (part.textAfter ?? 0));
    // In `content`, a line break stands between two texts that a part separates.
    pieces.push(content.slice(start, end), part);
    start = end > start && content[end] === '\n' ? end + 1 : end;
  }
  pieces.push(content.slice(start));
  return pieces.filter((piece) => typeof piece !== 'string' || /\S/.test(piece));
}

/** A request's body for display, with each item of media, raw or in base64, replaced by its size. */
export function withoutMedia(body: string | Uint8Array, turn: Turn): string {
  let text = Buffer.from(body).toString('latin1');
  for (const { base64 } of mediaOf(turn).flatMap((part) => inlineData(part) ?? [])) {
    const raw = Buffer.from(base64, 'base64').toString('latin1');
    const size = `[${raw.length} bytes]`;
    if (raw !== '') text = text.replaceAll(base64, size).replaceAll(raw, size);
  }
  return Buffer.from(text, 'latin1').toString();
}

/** For a protocol that takes no address. The run is refused earlier if a dataset has one. */
export function requireInline(part: MediaPart): NonNullable<ReturnType<typeof inlineData>> {
  const inline = inlineData(part);
  if (inline !== null) return inline;
  throw new Error(`This back end takes no ${part.kind} by its URL, and loadgen downloads none.`);
}

export function isTranscription({ backend }: Pick<Target, 'backend'>): boolean {
  return backend === 'openai-transcriptions';
}
