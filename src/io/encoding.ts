/** Text files as editors and spreadsheets save them. */
import { isUtf8 } from 'node:buffer';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252';

export interface SavedAs {
  readonly encoding: Encoding;
  /** The length of the byte-order mark. */
  readonly markBytes: number;
}

/** A sample may end inside a character, which says nothing against UTF-8. */
function startsAsUtf8(sample: Buffer, isWhole: boolean): boolean {
  const cuts = isWhole ? [0] : [0, 1, 2, 3];
  return cuts.some((cut) => isUtf8(sample.subarray(0, sample.length - cut)));
}

/** Tells the encoding from the start of a file. */
export function detectEncoding(sample: Buffer, isWhole: boolean): SavedAs {
  const [first, second, third] = sample;
  if (first === 0xef && second === 0xbb && third === 0xbf) {
    return { encoding: 'utf-8', markBytes: 3 };
  }
  if (first === 0xff && second === 0xfe) return { encoding: 'utf-16le', markBytes: 2 };
  if (first === 0xfe && second === 0xff) return { encoding: 'utf-16be', markBytes: 2 };
  if (first && second === 0 && sample[3] === 0) return { encoding: 'utf-16le', markBytes: 0 };
  if (first === 0 && second && third === 0) return { encoding: 'utf-16be', markBytes: 0 };
  return { encoding: startsAsUtf8(sample, isWhole) ? 'utf-8' : 'windows-1252', markBytes: 0 };
}

/** Bytes 0x80 to 0x9f. Some releases of Node decode them as Latin-1 control characters. */
const WINDOWS_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

/** Decodes the chunks of one file in order, after its mark. */
export function openDecoder(encoding: Encoding): (chunk: Buffer) => string {
  if (encoding === 'windows-1252') {
    const translate = (control: string): string => WINDOWS_1252[control.charCodeAt(0) - 0x80] ?? '';
    return (chunk) => chunk.toString('latin1').replace(/[\x80-\x9f]/g, translate);
  }
  const decoder = new TextDecoder(encoding);
  return (chunk) => decoder.decode(chunk, { stream: true });
}

/** The text of a whole file, without its byte-order mark. */
export function decodeText(bytes: Buffer): string {
  const { encoding, markBytes } = detectEncoding(bytes, true);
  if (encoding === 'utf-8') return bytes.toString('utf8', markBytes);
  return openDecoder(encoding)(bytes.subarray(markBytes));
}
