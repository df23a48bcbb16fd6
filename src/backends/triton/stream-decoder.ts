import protobuf from 'protobufjs';
import { MESSAGES } from './messages.js';

const LENGTH_DELIMITED = 2;
const RESPONSE_TAG = (2 << 3) | LENGTH_DELIMITED;
const RAW_TAG = (6 << 3) | LENGTH_DELIMITED;

export type Contents = Readonly<Record<'int32s' | 'int64s' | 'uint32s' | 'uint64s', unknown[]>> & {
  readonly texts: readonly Buffer[];
};

export interface InferResponse {
  readonly parameters: Readonly<Record<string, { readonly flag: boolean } | undefined>>;
  readonly outputs: readonly { name: string; datatype: string; contents: Contents | null }[];
  readonly raw: readonly Buffer[];
}

export interface StreamResponse {
  readonly error: string;
  readonly response: InferResponse | null;
}

/** The offset of the frame's response, if that is its only field and is under 16 KiB; else 0. */
function responseStart(frame: Buffer): number {
  const [start, low] = [(frame[1] as number) < 0x80 ? 2 : 3, (frame[1] as number) & 0x7f];
  const length = start === 2 ? low : low + (frame[2] as number) * 0x80;
  const isShort = start === 2 || (frame[2] as number) < 0x80;
  return frame[0] === RESPONSE_TAG && isShort && start + length === frame.length ? start : 0;
}

/** The raw tensors that fill the frame from `start` on, if each is under 128 bytes; else null. */
function rawTensors(frame: Buffer, start: number): Buffer[] | null {
  const raw: Buffer[] = [];
  let at = start;
  while (frame[at] === RAW_TAG && (frame[at + 1] as number) < 0x80) {
    const end = at + 2 + (frame[at + 1] as number);
    raw.push(frame.subarray(at + 2, end));
    at = end;
  }
  return at === frame.length ? raw : null;
}

/**
 * Decodes streamed responses. Most of each is tensor names and types, which repeat in the next one,
 * so that prefix is cached and decoded only when its bytes change.
 */
export class StreamDecoder {
  private cached: (Omit<InferResponse, 'raw'> & { readonly bytes: Buffer }) | null = null;

  decode(frame: Buffer): StreamResponse {
    const { cached } = this;
    const start = responseStart(frame);
    const end = start + (cached?.bytes.length ?? 0);
    const isCached =
      start > 0 && end <= frame.length && cached?.bytes.compare(frame, start, end) === 0;
    const raw = isCached ? rawTensors(frame, end) : null;
    if (cached !== null && raw !== null) {
      return {
        error: '',
        response: { parameters: cached.parameters, outputs: cached.outputs, raw },
      };
    }

    const decoded = MESSAGES.streamResponse.decode(frame) as unknown as StreamResponse;
    if (start > 0 && decoded.response?.raw.length) this.cachePrefix(frame, start);
    return decoded;
  }

  private cachePrefix(frame: Buffer, start: number): void {
    const reader = protobuf.Reader.create(frame).skip(start);
    while (reader.pos < frame.length && frame[reader.pos] !== RAW_TAG) {
      reader.skipType(reader.uint32() & 7);
    }
    const bytes = Buffer.from(frame.subarray(start, reader.pos));
    const prefix = MESSAGES.inferResponse.decode(bytes) as unknown as InferResponse;
    this.cached = { bytes, parameters: prefix.parameters, outputs: prefix.outputs };
  }
}
