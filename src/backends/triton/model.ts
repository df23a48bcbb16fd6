import type { TritonModel } from '../../core/dialect.js';
import type { Turn } from '../../core/turn.js';
import { modelInRoute } from '../catalog.js';
import type { BackendSettings } from '../settings.js';

const VLLM_INPUTS = Object.entries({
  text_input: 'BYTES',
  stream: 'BOOL',
  sampling_parameters: 'BYTES',
  exclude_input_in_output: 'BOOL',
  return_finish_reason: 'BOOL',
  return_num_input_tokens: 'BOOL',
  return_num_output_tokens: 'BOOL',
}).map(([name, datatype]) => ({ name, datatype, shape: [1] }));

export function hasInput(model: TritonModel, name: string): boolean {
  return model.inputs.some((input) => input.name === name);
}

/** The model that a request goes to. Without its metadata, it has the vLLM back end's tensors. */
export function modelOf(turn: Turn, { dialect, route }: BackendSettings): TritonModel {
  const name = modelInRoute(route) ?? turn.model;
  return (
    dialect.triton?.find((model) => model.name === name) ?? {
      name,
      decoupled: true,
      inputs: VLLM_INPUTS,
      textInput: 'text_input',
      textOutput: 'text_output',
    }
  );
}

/** False when every model answers once, since the time of that answer is no first-token time. */
export function modelsStream({ stream, dialect }: BackendSettings): boolean {
  return stream && (dialect.triton?.some((model) => model.decoupled) ?? true);
}
