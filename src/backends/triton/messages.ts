import protobuf from 'protobufjs';

export const SERVICE = '/inference.GRPCInferenceService';

/** The fields of Triton's gRPC service that loadgen uses. A decoder skips the others. */
const SCHEMA = `
syntax = "proto3";

message Parameter {
  oneof choice { bool flag = 1; int64 whole = 2; string text = 3; double real = 4; }
}
message Contents {
  repeated int32 int32s = 2;
  repeated int64 int64s = 3;
  repeated uint32 uint32s = 4;
  repeated uint64 uint64s = 5;
  repeated bytes texts = 8;
}
message Tensor { string name = 1; string datatype = 2; repeated int64 shape = 3; Contents contents = 5; }
message InferRequest {
  string model = 1;
  string id = 3;
  map<string, Parameter> parameters = 4;
  repeated Tensor inputs = 5;
  repeated bytes raw = 7;
}
message InferResponse {
  map<string, Parameter> parameters = 4;
  repeated Tensor outputs = 5;
  repeated bytes raw = 6;
}
message StreamResponse { string error = 1; InferResponse response = 2; }

message Readiness { bool ready = 1; }
message ModelName { string name = 1; }
message Index {
  message Entry { string name = 1; string state = 3; string reason = 4; }
  repeated Entry models = 1;
}
message Metadata { repeated Tensor inputs = 4; repeated Tensor outputs = 5; }
message ConfigResponse {
  message Input { string name = 1; bool optional = 8; }
  message Policy { bool decoupled = 1; }
  message Config { repeated Input input = 5; Policy model_transaction_policy = 19; }
  Config config = 1;
}
`;

const { root } = protobuf.parse(SCHEMA, { keepCase: true });

export const MESSAGES = {
  inferRequest: root.lookupType('InferRequest'),
  inferResponse: root.lookupType('InferResponse'),
  streamResponse: root.lookupType('StreamResponse'),
  readiness: root.lookupType('Readiness'),
  modelName: root.lookupType('ModelName'),
  index: root.lookupType('Index'),
  metadata: root.lookupType('Metadata'),
  configResponse: root.lookupType('ConfigResponse'),
} as const;
