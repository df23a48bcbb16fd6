import type { TensorSpec, TritonModel } from '../../core/dialect.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';
import type { BackendSettings } from '../settings.js';

export type Scalar = string | number | boolean;

export interface Tensor extends TensorSpec {
  /** Flat, in row-major order. */
  readonly data: readonly Scalar[];
}

/** One request, independent of the protocol. */
export interface TritonRequest {
  readonly inputs: readonly Tensor[];
  readonly parameters: Readonly<Record<string, Scalar>>;
}

/** Other names for the same input, across releases of the vLLM and TensorRT-LLM back ends. */
const INPUT_ALIASES = new Map([
  ['stream', ['streaming']],
  ['max_tokens', ['max_new_tokens', 'request_output_len']],
  ['min_tokens', ['min_length']],
  ['exclude_input_in_output', ['sampling_param_exclude_input_from_output']],
]);

/** Valid only as input tensors, so they are omitted for a model that lacks them. */
const SWITCHES = {
  exclude_input_in_output: true,
  return_finish_reason: true,
  return_num_input_tokens: true,
  return_num_output_tokens: true,
};

export function inputFor(field: string, model: TritonModel): TensorSpec | undefined {
  for (const name of [field, `sampling_param_${field}`, ...(INPUT_ALIASES.get(field) ?? [])]) {
    const input = model.inputs.find((candidate) => candidate.name === name);
    if (input) return input;
  }
  return undefined;
}

function toScalar(value: unknown): Scalar {
  const plain =
    typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  return plain ? value : JSON.stringify(value);
}

function toTensor(spec: TensorSpec, value: unknown): Tensor {
  const values: unknown[] = Array.isArray(value) ? value.flat(spec.shape.length) : [value];
  const data = values.map((item) =>
    spec.datatype === 'BYTES' ? String(toScalar(item)) : toScalar(item),
  );

  // The last variable dimension holds the values. Any other, such as the batch, has size 1.
  const variableAxis = spec.shape.lastIndexOf(-1);
  const fixedSize = spec.shape.reduce((size, length) => size * Math.abs(length), 1);
  const shape = spec.shape.map((length, axis) =>
    axis === variableAxis ? Math.ceil(data.length / fixedSize) : Math.abs(length),
  );
  return { name: spec.name, datatype: spec.datatype, shape, data };
}

/** Hoists fields nested under `parameters` or `sampling_parameters`, as in Triton's examples. */
function flatten(fields: JsonObject = {}): JsonObject {
  const { parameters, sampling_parameters: sampling, ...rest } = fields;
  const groups = [parameters, typeof sampling === 'string' ? tryParseJson(sampling) : sampling];
  return Object.assign({}, ...groups.filter(isJsonObject), rest);
}

function requestFields(turn: Turn, model: TritonModel, settings: BackendSettings): JsonObject {
  const fields: Record<string, unknown> = {
    [model.textInput]: turn.prompt,
    max_tokens: turn.outputTokens,
    ignore_eos: settings.dialect.ignoreEos || null,
    ...Object.fromEntries(Object.entries(SWITCHES).filter(([name]) => inputFor(name, model))),
    ...flatten(turn.body),
    ...flatten(settings.extraBody),
  };
  fields.stream = inputFor('stream', model) ? settings.stream && model.decoupled : null;

  // TensorRT-LLM has no `ignore_eos`, but a minimum length equal to the limit has the same effect.
  if (!inputFor('ignore_eos', model) && inputFor('min_tokens', model)) {
    const { ignore_eos: ignoreEos, ...others } = fields;
    return ignoreEos ? { min_tokens: fields.max_tokens, ...others } : others;
  }
  return fields;
}

/**
 * A field that names an input fills that tensor. The others go into vLLM's `sampling_parameters`
 * where the model has it, and else become request parameters.
 */
export function tritonRequest(
  turn: Turn,
  model: TritonModel,
  settings: BackendSettings,
): TritonRequest {
  const inputs = new Map<string, Tensor>();
  const others: [string, unknown][] = [];
  for (const [field, value] of Object.entries(requestFields(turn, model, settings))) {
    if (value === null || value === undefined) continue;
    const spec = inputFor(field, model);
    if (spec) inputs.set(spec.name, toTensor(spec, value));
    else others.push([field, value]);
  }

  const sampling = inputFor('sampling_parameters', model);
  if (sampling) inputs.set(sampling.name, toTensor(sampling, Object.fromEntries(others)));
  const parameters = sampling ? [] : others.map(([name, value]) => [name, toScalar(value)]);
  return { inputs: [...inputs.values()], parameters: Object.fromEntries(parameters) };
}
