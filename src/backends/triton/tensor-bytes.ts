import type { Scalar, Tensor } from './request.js';

interface NumberType {
  readonly bytes: number;
  write(buffer: Buffer, value: Scalar, offset: number): void;
  read(buffer: Buffer): number;
}

const signed = (bytes: number): NumberType => ({
  bytes,
  write: (buffer, value, offset) => buffer.writeIntLE(Number(value), offset, bytes),
  read: (buffer) => buffer.readIntLE(0, bytes),
});

const unsigned = (bytes: number): NumberType => ({
  bytes,
  write: (buffer, value, offset) => buffer.writeUIntLE(Number(value), offset, bytes),
  read: (buffer) => buffer.readUIntLE(0, bytes),
});

const NUMBER_TYPES: ReadonlyMap<string, NumberType> = new Map(
  Object.entries<NumberType>({
    BOOL: unsigned(1),
    INT8: signed(1),
    INT16: signed(2),
    INT32: signed(4),
    UINT8: unsigned(1),
    UINT16: unsigned(2),
    UINT32: unsigned(4),
    INT64: {
      bytes: 8,
      write: (buffer, value, offset) => buffer.writeBigInt64LE(BigInt(value), offset),
      read: (buffer) => Number(buffer.readBigInt64LE()),
    },
    UINT64: {
      bytes: 8,
      write: (buffer, value, offset) => buffer.writeBigUInt64LE(BigInt(value), offset),
      read: (buffer) => Number(buffer.readBigUInt64LE()),
    },
    FP32: {
      bytes: 4,
      write: (buffer, value, offset) => buffer.writeFloatLE(Number(value), offset),
      read: (buffer) => buffer.readFloatLE(),
    },
    FP64: {
      bytes: 8,
      write: (buffer, value, offset) => buffer.writeDoubleLE(Number(value), offset),
      read: (buffer) => buffer.readDoubleLE(),
    },
  }),
);

const LENGTH_BYTES = 4;

function textBytes(value: Scalar): Buffer {
  const text = String(value);
  const bytes = Buffer.allocUnsafe(LENGTH_BYTES + Buffer.byteLength(text));
  bytes.writeUInt32LE(bytes.write(text, LENGTH_BYTES));
  return bytes;
}

/** A tensor in Triton's raw format: little-endian, with length-prefixed strings. */
export function tensorBytes({ datatype, data }: Tensor): Buffer {
  if (datatype === 'BYTES') return Buffer.concat(data.map(textBytes));
  const type = NUMBER_TYPES.get(datatype);
  if (!type) throw new Error(`A tensor of type ${datatype} cannot be sent.`);

  const bytes = Buffer.alloc(data.length * type.bytes);
  for (const [index, value] of data.entries()) type.write(bytes, value, index * type.bytes);
  return bytes;
}

/** The first element of a raw tensor; null if it is empty or its type is unsupported. */
export function firstElement(datatype: string, bytes: Buffer): string | number | null {
  if (bytes.length === 0) return null;
  if (datatype !== 'BYTES') return NUMBER_TYPES.get(datatype)?.read(bytes) ?? null;

  const end = LENGTH_BYTES + bytes.readUInt32LE();
  if (end > bytes.length) throw new Error('A text tensor is shorter than its length prefix.');
  return bytes.toString('utf8', LENGTH_BYTES, end);
}
