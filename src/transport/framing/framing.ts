import { StringDecoder } from 'node:string_decoder';
import type { Framing } from '../../core/backend.js';
import { LIMITS } from '../../core/limits.js';
import { TransportError } from '../../core/transport.js';
import { ByteQueue, tooLarge } from './byte-queue.js';
import type { Framer, FrameSink } from './framer.js';
import { SseFramer } from './sse.js';

const LF = 0x0a;
const NUL = 0x00;
const SPACE = 0x20;
const GRPC_PREFIX_BYTES = 5;

function emitUnlessBlank(sink: FrameSink, bytes: Buffer, from: number, to: number): void {
  let start = from;
  let end = to;
  while (start < end && (bytes[start] as number) <= SPACE) start++;
  while (start < end && (bytes[end - 1] as number) <= SPACE) end--;
  if (start < end) sink.onFrame(bytes, start, end, '');
}

function emitQueue(sink: FrameSink, queue: ByteQueue): void {
  queue.drain((bytes) => emitUnlessBlank(sink, bytes, 0, bytes.length));
}

/** A body with no line end at all is one JSON value, and was not streamed. */
function lineFramer(sink: FrameSink): Framer {
  const line = new ByteQueue('A line', LIMITS.frameBytes);
  const framer = {
    isWhole: true,
    stray: null,
    push(bytes: Buffer, from: number, end: number): void {
      let start = from;
      for (let at = start; at < end; at++) {
        if (bytes[at] !== LF && bytes[at] !== NUL) continue;
        framer.isWhole = false;
        if (line.length === 0) {
          emitUnlessBlank(sink, bytes, start, at);
        } else {
          line.append(bytes, start, at);
          emitQueue(sink, line);
        }
        start = at + 1;
      }
      if (start < end) line.append(bytes, start, end);
    },
    end: () => emitQueue(sink, line),
  };
  return framer;
}

function bodyFramer(sink: FrameSink): Framer {
  const body = new ByteQueue('A reply', LIMITS.bodyBytes);
  return {
    isWhole: true,
    stray: null,
    push: (bytes, start, end) => body.append(bytes, start, end),
    end: () => emitQueue(sink, body),
  };
}

function textFramer(sink: FrameSink): Framer {
  const decoder = new StringDecoder('utf8');
  const emit = (text: string): void => {
    const bytes = Buffer.from(text);
    if (bytes.length > 0) sink.onFrame(bytes, 0, bytes.length, '');
  };
  return {
    isWhole: false,
    stray: null,
    push: (bytes, start, end) => emit(decoder.write(bytes.subarray(start, end))),
    end: () => emit(decoder.end()),
  };
}

function grpcFramer(sink: FrameSink): Framer {
  const queue = new ByteQueue('A message', LIMITS.frameBytes * 2);
  /** The queue length at which the next prefix or message is complete. */
  let needed = GRPC_PREFIX_BYTES;

  const split = (bytes: Buffer, from: number, end: number): void => {
    let start = from;
    needed = GRPC_PREFIX_BYTES;
    while (end - start >= GRPC_PREFIX_BYTES) {
      if (bytes[start] !== 0) throw new TransportError('bad-frame', 'A gRPC message is compressed');
      const size = GRPC_PREFIX_BYTES + bytes.readUInt32BE(start + 1);
      if (size > LIMITS.frameBytes) throw tooLarge('A message', LIMITS.frameBytes);
      if (end - start < size) {
        needed = size;
        break;
      }
      sink.onFrame(bytes, start + GRPC_PREFIX_BYTES, start + size, '');
      start += size;
    }
    if (start < end) queue.append(bytes, start, end);
  };

  return {
    isWhole: false,
    stray: null,
    push(bytes, start, end) {
      if (queue.length === 0) return split(bytes, start, end);
      queue.append(bytes, start, end);
      if (queue.length < needed) return;
      const gathered = queue.take();
      split(gathered, 0, gathered.length);
    },
    end() {
      if (queue.length > 0) throw new TransportError('truncated', 'The reply ended mid-message');
    },
  };
}

const FRAMERS: Readonly<Record<Framing, (sink: FrameSink) => Framer>> = {
  sse: (sink) => new SseFramer(sink),
  ndjson: lineFramer,
  json: bodyFramer,
  text: textFramer,
  grpc: grpcFramer,
};

export function createFramer(framing: Framing, sink: FrameSink): Framer {
  return FRAMERS[framing](sink);
}
