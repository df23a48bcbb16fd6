import protobuf from 'protobufjs';

/** The server's side of Triton's messages. It shares no code with the client, so bugs cannot cancel. */
const { root } = protobuf.parse(`
syntax = "proto3";
message Value { oneof kind { bool flag = 1; int64 integer = 2; string text = 3; double real = 4; } }
message Tensor { string name = 1; string datatype = 2; repeated int64 shape = 3; }
message Request {
  string model = 1; map<string, Value> parameters = 4; repeated Tensor inputs = 5; repeated bytes raw = 7;
}
message Response {
  string model = 1; map<string, Value> parameters = 4; repeated Tensor outputs = 5; repeated bytes raw = 6;
}
message Streamed { string error = 1; Response response = 2; }
message Named { string name = 1; }
message Ready { bool ready = 1; }
message Row { string name = 1; string version = 2; string state = 3; }
message Rows { repeated Row models = 1; }
message Metadata { string name = 1; repeated Tensor inputs = 4; repeated Tensor outputs = 5; }
message Input { string name = 1; bool optional = 8; }
message Policy { bool decoupled = 1; }
message Config { string name = 1; repeated Input input = 5; Policy policy = 19; }
message Configured { Config config = 1; }
`);

/** A message with its gRPC prefix. */
export function grpcFrame(type, value) {
  const message = root.lookupType(type).encode(value).finish();
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

export function readFrame(type, bytes) {
  const message = root.lookupType(type);
  return message.toObject(message.decode(bytes.subarray(5)), { longs: Number, arrays: true });
}

const READERS = {
  BYTES: (raw) => raw.toString('utf8', 4, 4 + raw.readUInt32LE()),
  BOOL: (raw) => raw[0] === 1,
  INT32: (raw) => raw.readInt32LE(),
  UINT64: (raw) => Number(raw.readBigUInt64LE()),
  FP32: (raw) => raw.readFloatLE(),
};

/** `{ model, inputs, shapes, parameters }`, each of the last three by name. */
export function readInferRequest(bytes) {
  const { model, inputs, raw, parameters = {} } = readFrame('Request', bytes);
  const byName = (read) =>
    Object.fromEntries(inputs.map((input, at) => [input.name, read(input, at)]));
  return {
    model,
    inputs: byName((input, at) => READERS[input.datatype](raw[at])),
    shapes: byName((input) => input.shape),
    parameters: Object.fromEntries(
      Object.entries(parameters).map(([name, value]) => [name, Object.values(value)[0]]),
    ),
  };
}

/** A response that holds these outputs: a string as BYTES, and a number as UINT32. */
export function inferResponse(outputs, final = false) {
  const raw = Object.values(outputs).map((value) => {
    const text = Buffer.from(typeof value === 'string' ? value : '');
    const number = Buffer.alloc(4);
    number.writeUInt32LE(typeof value === 'string' ? text.length : value);
    return Buffer.concat([number, text]);
  });
  return {
    parameters: { triton_final_response: { flag: final } },
    outputs: Object.entries(outputs).map(([name, value]) => ({
      name,
      datatype: typeof value === 'string' ? 'BYTES' : 'UINT32',
      shape: [1],
    })),
    raw,
  };
}

export const streamed = (outputs, final = false) =>
  grpcFrame('Streamed', { response: inferResponse(outputs, final) });
export const streamedError = (error) => grpcFrame('Streamed', { error });
