/** Media in the simulator: each item is a run of equal words, named by the hash of its bytes. */
import { crc32 } from 'node:zlib';
import { isJsonObject, type JsonObject } from '../core/json.js';
import { HttpError } from './http-error.js';

/** These three are Qwen2-VL's and Qwen2-Audio's. */
const PATCH_PIXELS = 28;
const MAX_IMAGE_TOKENS = 16_384;
const AUDIO_TOKENS_PER_SECOND = 25;
/** For an item whose size is not read: a URL, a video, or an image in another format. */
const DEFAULT_TOKENS = 256;
/** 128 kbit/s, for audio that is not WAV. */
const COMPRESSED_BYTES_PER_SECOND = 16_000;
const MAX_AUDIO_SECONDS = 24 * 3600;
const WAV_HEADER_BYTES = 44;
const JPEG_FRAME_MARKERS = [0xc0, 0xc1, 0xc2];

function imageSize(bytes: Buffer): [width: number, height: number] | null {
  if (bytes.toString('latin1', 1, 4) === 'PNG' && bytes.length >= 24) {
    return [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
  }
  for (let at = 2; bytes[at] === 0xff && at + 9 <= bytes.length; ) {
    if (JPEG_FRAME_MARKERS.includes(bytes[at + 1] as number)) {
      return [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
    }
    at += 2 + bytes.readUInt16BE(at + 2);
  }
  return null;
}

function imageTokens(bytes: Buffer): number {
  const size = imageSize(bytes);
  if (size === null) return DEFAULT_TOKENS;
  const patches = Math.ceil(size[0] / PATCH_PIXELS) * Math.ceil(size[1] / PATCH_PIXELS);
  return Math.min(MAX_IMAGE_TOKENS, patches);
}

export function audioSeconds(bytes: Buffer): number {
  const isWav = bytes.toString('latin1', 8, 16) === 'WAVEfmt ' && bytes.length > WAV_HEADER_BYTES;
  const seconds = isWav
    ? (bytes.length - WAV_HEADER_BYTES) / bytes.readUInt32LE(28)
    : bytes.length / COMPRESSED_BYTES_PER_SECOND;
  if (seconds > 0 && seconds <= MAX_AUDIO_SECONDS) return seconds;
  throw new HttpError(400, 'The audio is empty, or is not valid.');
}

function wordsFor(content: Buffer | string, tokens: number): string {
  return `${crc32(content).toString(36)} `.repeat(tokens);
}

export function audioWords(bytes: Buffer): string {
  return wordsFor(bytes, Math.ceil(audioSeconds(bytes) * AUDIO_TOKENS_PER_SECOND));
}

/** The words that stand for a chat's content part. Empty unless it is media. */
export function mediaWords(part: JsonObject): string {
  const type = String(part.type);
  if (!/^((image|audio|video)_url|input_audio)$/.test(type)) return '';
  const field = type === 'input_audio' ? 'data' : 'url';
  const item = part[type];
  const value = isJsonObject(item) ? item[field] : undefined;
  if (typeof value !== 'string') {
    throw new HttpError(400, `\`${type}.${field}\` must be a string.`, type);
  }

  const isInline = field === 'data' || value.startsWith('data:');
  if (!isInline || type === 'video_url') return wordsFor(value, DEFAULT_TOKENS);
  const bytes = Buffer.from(value.slice(field === 'url' ? value.indexOf(',') + 1 : 0), 'base64');
  return type === 'image_url' ? wordsFor(bytes, imageTokens(bytes)) : audioWords(bytes);
}
