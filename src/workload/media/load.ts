/** Gives media parts their bytes. This is slow, so it never runs on a timing thread under load. */
import { errorMessage, userError } from '../../core/errors.js';
import { hasMedia, MEDIA_LIMITS } from '../../core/media.js';
import type { MediaPart, Message, Turn } from '../../core/turn.js';
import { printable } from '../../io/text.js';
import { encodeAudio } from './audio.js';

const BYTES_PER_CHARACTER = 3 / 4;

function withBytes({ source, ...part }: MediaPart, type: string, bytes: Buffer): MediaPart {
  return { ...part, url: `data:${type};base64,${bytes.toString('base64')}` };
}

function throwNoEncoder(error: unknown): never {
  throw userError('no-image-encoder', {
    problem: 'Synthetic images need the package sharp, which does not load.',
    evidence: printable(errorMessage(error), 200),
    fix: 'Install loadgen again without --omit=optional, or give images in a --dataset.',
  });
}

async function loadPart(part: MediaPart): Promise<MediaPart> {
  const { source } = part;
  if (source === undefined) return part;
  if (source.from === 'audio') return withBytes(part, 'audio/wav', encodeAudio(source));
  if (source.from === 'image') {
    const { encodeImage } = await import('./image.js').catch(throwNoEncoder);
    return withBytes(part, `image/${source.format}`, await encodeImage(source));
  }
  const { readStored } = await import('./stored.js');
  const { bytes, type, seconds } = await readStored(source, part.kind);
  return withBytes({ ...part, seconds }, type, bytes);
}

function tooLarge(): Error {
  return userError('media-too-large', {
    problem: `The media of one request is over ${MEDIA_LIMITS.requestBytes / 2 ** 20} MiB.`,
    fix: 'Send fewer or smaller images, shorter audio, or fewer turns.',
  });
}

/** The turn as a back end is given it: every part has a `url`, and none a `source`. */
export async function loadMedia(turn: Turn): Promise<Turn> {
  if (!hasMedia(turn)) return turn;

  let bytes = 0;
  const messages: Message[] = [];
  for (const message of turn.messages) {
    const media: MediaPart[] = [];
    for (const part of message.media ?? []) {
      const loaded = await loadPart(part);
      bytes += loaded.url.length * BYTES_PER_CHARACTER;
      if (bytes > MEDIA_LIMITS.requestBytes) throw tooLarge();
      media.push(loaded);
    }
    messages.push(media.length === 0 ? message : { ...message, media });
  }
  return { ...turn, messages };
}
