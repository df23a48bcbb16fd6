import { asList, asObject } from '../../backends/frame.js';
import { backendSettings } from '../../backends/settings.js';
import { inputFor, type Tensor, tritonRequest } from '../../backends/triton/request.js';
import { tensorBytes } from '../../backends/triton/tensor-bytes.js';
import type { TensorSpec, TritonModel } from '../../core/dialect.js';
import {
  EXIT,
  type Explanation,
  errorMessage,
  type UserError,
  userError,
} from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import type { Target } from '../../core/plan.js';
import { NO_SECRETS } from '../../core/secrets.js';
import { printable } from '../../io/text.js';
import { type TritonApi, tensorSpecs } from './api.js';

export function tritonRefusal({ problem, evidence, fix }: Explanation): UserError {
  const words = {
    problem: printable(problem),
    evidence: evidence && printable(evidence),
    fix: fix && printable(fix),
  };
  return userError('triton-model', words, EXIT.failed);
}

/** The text tensor with the usual name, or else the only one that there is. */
function textTensor(model: string, specs: readonly TensorSpec[], side: 'input' | 'output'): string {
  const texts = specs.filter((spec) => spec.datatype === 'BYTES').map((spec) => spec.name);
  const name = texts.length === 1 ? texts[0] : texts.find((text) => text === `text_${side}`);
  if (name !== undefined) return name;
  throw tritonRefusal({
    problem: `The model "${model}" has no text ${side} named text_${side}.`,
    evidence: `Its ${side}s are: ${specs.map((spec) => `${spec.name} (${spec.datatype})`).join(', ')}`,
    fix: 'Name the model that takes and gives text, such as the ensemble of a TensorRT-LLM repository.',
  });
}

function checkValues(tensor: Tensor): void {
  try {
    const isNumeric = tensor.datatype !== 'BYTES';
    if (isNumeric && tensor.data.some((value) => typeof value === 'string'))
      throw new Error('It is not a number.');
    tensorBytes(tensor);
  } catch (error) {
    throw tritonRefusal({
      problem: `The value for the input "${tensor.name}" does not fit its type, ${tensor.datatype}.`,
      evidence: errorMessage(error),
      fix: 'Change it in --extra-body.',
    });
  }
}

/** Builds a sample request, to name now what Triton would refuse in every one. */
function checkRequest(model: TritonModel, required: readonly TensorSpec[], target: Target): void {
  const turn = {
    conversation: 0,
    turn: 0,
    model: model.name,
    messages: [],
    prompt: 'a',
    inputTokens: 1,
    outputTokens: 1,
  };
  const { inputs } = tritonRequest(turn, model, backendSettings(target, NO_SECRETS));
  const missing = required.find((spec) => !inputs.some((input) => input.name === spec.name));
  if (missing) {
    throw tritonRefusal({
      problem: `The model "${model.name}" needs the input "${missing.name}" (${missing.datatype}).`,
      fix: `Give its value: --extra-body '{"${missing.name}": ...}'`,
    });
  }
  inputs.forEach(checkValues);

  if (model.decoupled && target.endpoints[0]?.route?.endsWith('/infer')) {
    throw tritonRefusal({
      problem: `The model "${model.name}" is decoupled, and Triton refuses /infer for such models.`,
      fix: 'End --url in /generate_stream or /generate.',
    });
  }
}

function requiredInputs(inputs: readonly TensorSpec[], config: JsonObject | null): TensorSpec[] {
  const declared = asList(config?.input).map(asObject);
  return inputs.filter(({ name }) =>
    declared.some((input) => input.name === name && !input.optional),
  );
}

/** Null when the server keeps the model's metadata to itself, as behind a gateway. */
export async function describeModel(
  name: string,
  api: TritonApi,
  target: Target,
): Promise<TritonModel | null> {
  const { reply, value: metadata } = await api.metadata(name);
  const refusal = reply.failure?.message ?? '';
  if (/unknown model|no available versions|not ready|not at ready/i.test(refusal)) {
    throw tritonRefusal({
      problem: `Triton has no model "${name}" that is ready.`,
      evidence: refusal,
      fix: 'Check --model, and that the model has been loaded.',
    });
  }
  const inputs = tensorSpecs(metadata?.inputs);
  if (inputs.length === 0) return null;

  // The configuration is Triton's own extension. Without it, a `stream` input tells the most.
  const config = (await api.config(name)).value;
  const required = requiredInputs(inputs, config);
  const texts = required.some((spec) => spec.datatype === 'BYTES') ? required : inputs;
  const model: TritonModel = {
    name,
    decoupled: config
      ? asObject(config.model_transaction_policy).decoupled === true
      : inputs.some((input) => input.name.startsWith('stream')),
    inputs,
    textInput: textTensor(name, texts, 'input'),
    textOutput: textTensor(name, tensorSpecs(metadata?.outputs), 'output'),
  };
  checkRequest(model, required, target);
  return model;
}

export function modelNotes(name: string, model: TritonModel | null, target: Target): string[] {
  const subject = `The model "${printable(name)}"`;
  if (model === null) {
    return [`${subject} gave no metadata, so it is sent the tensors of Triton's vLLM back end.`];
  }
  const notes: string[] = [];
  if (target.stream && !model.decoupled) {
    notes.push(`${subject} is not decoupled, so it cannot stream and has no time to first token.`);
  }
  if (!inputFor('max_tokens', model) && !inputFor('sampling_parameters', model)) {
    notes.push(
      `${subject} has no input for the output limit, which goes as the request parameter max_tokens.`,
    );
  }
  return notes;
}
