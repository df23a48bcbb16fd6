import type { ReplySink } from '../../core/backend.js';
import type { TritonModel } from '../../core/dialect.js';
import { asCount, reportFinish } from '../frame.js';
import { GrowingText } from '../growing-text.js';
import type { BackendSettings } from '../settings.js';
import { hasInput, modelOf } from './model.js';

/** Reads the output tensors of one request's responses, whichever protocol brought them. */
export class Outputs {
  readonly model: TritonModel;
  readonly #reply: ReplySink;
  readonly #growing: GrowingText | null;
  #outputTokens = 0;

  constructor(reply: ReplySink, settings: BackendSettings) {
    this.#reply = reply;
    this.model = modelOf(reply.turn, settings);

    // TensorRT-LLM's LLM-API model resends all of its text each time. A model that answers once
    // may start with the prompt, since not every one can be told to leave it out.
    const resends = hasInput(this.model, 'sampling_param_max_tokens');
    const mayEcho = !this.model.decoupled || (!settings.stream && hasInput(this.model, 'stream'));
    this.#growing = resends || mayEcho ? new GrowingText(reply.turn.prompt) : null;
  }

  /** Takes the first element of an output tensor. */
  read(name: string, value: unknown): void {
    if (name === this.model.textOutput) {
      if (typeof value === 'string') this.#reply.text(this.#growing?.next(value) ?? value);
    } else if (name === 'num_input_tokens') {
      this.#reply.usage(asCount(value));
    } else if (name === 'num_output_tokens') {
      // Each response counts its own tokens alone.
      this.#outputTokens += asCount(value) ?? 0;
      if (this.#outputTokens > 0) this.#reply.usage(null, this.#outputTokens);
    } else if (name === 'finish_reason' && value !== 'None') {
      reportFinish(value, this.#reply);
    }
  }
}

export function outputsOf(reply: ReplySink, settings: BackendSettings): Outputs {
  reply.state ??= new Outputs(reply, settings);
  return reply.state as Outputs;
}
