/** What a Triton model's metadata implies for its requests and for reading its outputs. */
import type { ReplySink } from '../../core/backend.js';
import type { TritonModel } from '../../core/dialect.js';
import type { Turn } from '../../core/turn.js';
import { modelInRoute } from '../catalog.js';
import { asCount, CumulativeText, reportFinish } from '../frame.js';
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

/** A request's model. Without metadata, the tensors of Triton's vLLM back end are assumed. */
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

/** False when no model is decoupled: a single response gives no time to first token. */
export function modelsStream({ stream, dialect }: BackendSettings): boolean {
  return stream && (dialect.triton?.some((model) => model.decoupled) ?? true);
}

/** Reads the output tensors of one request's responses, over HTTP or gRPC. */
export class OutputReader {
  readonly model: TritonModel;
  readonly #reply: ReplySink;
  readonly #cumulative: CumulativeText | null;
  /** Whether each response says how many tokens it holds, so that an empty one can be judged. */
  readonly #countsTokens: boolean;
  #outputTokens = 0;

  constructor(reply: ReplySink, settings: BackendSettings) {
    this.#reply = reply;
    this.model = modelOf(reply.turn, settings);
    this.#countsTokens = hasInput(this.model, 'return_num_output_tokens');

    // TensorRT-LLM's LLM-API model sends cumulative text. An unstreamed reply may start with the
    // prompt, because not every model has an input that disables the echo.
    const isCumulative = hasInput(this.model, 'sampling_param_max_tokens');
    const mayEcho = !this.model.decoupled || (!settings.stream && hasInput(this.model, 'stream'));
    this.#cumulative = isCumulative || mayEcho ? new CumulativeText(reply.turn.prompt) : null;
  }

  /** Takes the first element of an output tensor. */
  read(name: string, value: unknown): void {
    if (name === this.model.textOutput) {
      if (typeof value !== 'string') return;
      this.#reply.text(this.#cumulative?.next(value) ?? value);
      if (!this.#countsTokens) this.#reply.token?.();
    } else if (name === 'num_input_tokens') {
      this.#reply.usage(asCount(value));
    } else if (name === 'num_output_tokens') {
      // The count is per response, not cumulative.
      this.#outputTokens += asCount(value) ?? 0;
      if (asCount(value)) this.#reply.token?.();
      if (this.#outputTokens > 0) this.#reply.usage(null, this.#outputTokens);
    } else if (name === 'finish_reason' && value !== 'None') {
      reportFinish(value, this.#reply);
    }
  }
}

export function outputReaderOf(reply: ReplySink, settings: BackendSettings): OutputReader {
  reply.state ??= new OutputReader(reply, settings);
  return reply.state as OutputReader;
}
