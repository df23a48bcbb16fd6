/** Reads each Triton model's tensors, and checks that the run's requests fit them. */

import { modelInRoute } from '../../backends/catalog.js';
import { asList, asObject, asText } from '../../backends/frame.js';
import { backendSettings } from '../../backends/settings.js';
import { inputFor, type Tensor, tritonRequest } from '../../backends/triton/request.js';
import { tensorBytes } from '../../backends/triton/tensor-bytes.js';
import type { TensorSpec, TritonModel } from '../../core/dialect.js';
import { type Explanation, errorMessage, type UserError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import type { Plan, Target } from '../../core/plan.js';
import { NO_SECRETS } from '../../core/secrets.js';
import { printable } from '../../io/text.js';
import { probeTurn } from '../probes/probe-turn.js';
import type { Replica } from '../replica.js';
import { preflightError } from '../settings.js';
import { openApi, type TritonApi } from './api.js';

function tritonError({ problem, evidence, fix }: Explanation): UserError {
  return preflightError('triton-model', {
    problem: printable(problem),
    evidence: evidence && printable(evidence),
    fix: fix && printable(fix),
  });
}

function tensorSpecs(tensors: unknown): TensorSpec[] {
  return asList(tensors)
    .map(asObject)
    .map(({ name, datatype, shape }) => ({
      name: asText(name),
      datatype: asText(datatype),
      shape: asList(shape).map(Number),
    }));
}

/** The text tensor with the usual name, or else the only one that there is. */
function textTensor(model: string, specs: readonly TensorSpec[], side: 'input' | 'output'): string {
  const texts = specs.filter((spec) => spec.datatype === 'BYTES').map((spec) => spec.name);
  const name = texts.length === 1 ? texts[0] : texts.find((text) => text === `text_${side}`);
  if (name !== undefined) return name;
  throw tritonError({
    problem: `The model "${model}" has no text ${side} named text_${side}.`,
    evidence: `Its ${side}s are: ${specs.map((spec) => `${spec.name} (${spec.datatype})`).join(', ')}`,
    fix: 'Name the model with text input and output, such as the ensemble of a TensorRT-LLM repository.',
  });
}

function checkValues(tensor: Tensor): void {
  try {
    const isNumeric = tensor.datatype !== 'BYTES';
    if (isNumeric && tensor.data.some((value) => typeof value === 'string'))
      throw new Error('It is not a number.');
    tensorBytes(tensor);
  } catch (error) {
    throw tritonError({
      problem: `The value for the input "${tensor.name}" does not fit its type, ${tensor.datatype}.`,
      evidence: errorMessage(error),
      fix: 'Change it in --extra-body.',
    });
  }
}

/** Builds a sample request, to report before the run what Triton would reject in every request. */
function checkRequest(model: TritonModel, required: readonly TensorSpec[], target: Target): void {
  const turn = { ...probeTurn(model.name, 'a', 1), messages: [], inputTokens: 1 };
  const { inputs } = tritonRequest(turn, model, backendSettings(target, NO_SECRETS));
  const missing = required.find((spec) => !inputs.some((input) => input.name === spec.name));
  if (missing) {
    throw tritonError({
      problem: `The model "${model.name}" needs the input "${missing.name}" (${missing.datatype}).`,
      fix: `Give its value: --extra-body '{"${missing.name}": ...}'`,
    });
  }
  inputs.forEach(checkValues);

  if (model.decoupled && target.endpoints[0]?.route?.endsWith('/infer')) {
    throw tritonError({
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

/** Null when the model's metadata is unavailable, as behind a gateway. */
async function describeModel(
  name: string,
  api: TritonApi,
  target: Target,
): Promise<TritonModel | null> {
  const { reply, value: metadata } = await api.metadata(name);
  const refusal = reply.failure?.message ?? '';
  if (/unknown model|no available versions|not ready|not at ready/i.test(refusal)) {
    throw tritonError({
      problem: `Triton has no model "${name}" that is ready.`,
      evidence: refusal,
      fix: 'Check --model, and that the model has been loaded.',
    });
  }
  const inputs = tensorSpecs(metadata?.inputs);
  if (inputs.length === 0) return null;

  // The config call is a Triton extension. Without it, a `stream` input suggests a decoupled model.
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

function modelNotes(name: string, model: TritonModel | null, target: Target): string[] {
  const subject = `The model "${printable(name)}"`;
  if (model === null) {
    return [`${subject} gave no metadata, so requests use the tensors of Triton's vLLM back end.`];
  }
  const notes: string[] = [];
  if (target.stream && !model.decoupled) {
    notes.push(`${subject} is not decoupled, so it cannot stream and has no time to first token.`);
  }
  if (!inputFor('max_tokens', model) && !inputFor('sampling_parameters', model)) {
    notes.push(
      `${subject} has no input for the output limit, so it is sent as the request parameter max_tokens.`,
    );
  }
  return notes;
}

function modelNames({ target }: Plan): string[] {
  const names = target.models.map((model) => model.name).filter(Boolean);
  const routed = modelInRoute(target.endpoints[0]?.route ?? null);
  if (routed === null) return names;

  const other = names.find((name) => name !== routed);
  if (other === undefined) return [routed];
  throw tritonError({
    problem: `--url sends every request to the model "${routed}", but --model names "${other}".`,
    fix: 'Give --url without the route and add --backend triton, or leave --model out.',
  });
}

/** Reads the tensors of the run's models into the dialect, from which requests are built. */
export async function readTritonTensors(plan: Plan, replica: Replica): Promise<Plan> {
  const { target } = plan;
  const api = await openApi(replica);
  const names = modelNames(plan);
  if (names.length === 0) {
    throw tritonError({ problem: 'Triton needs the name of a model.', fix: 'Give --model.' });
  }

  const found = await Promise.all(names.map((name) => describeModel(name, api, target)));
  const triton = found.filter((model) => model !== null);
  const notes = found.flatMap((model, index) => modelNotes(names[index] ?? '', model, target));
  const dialect = triton.length === 0 ? target.dialect : { ...target.dialect, triton };
  return { ...plan, target: { ...target, dialect }, notes: [...plan.notes, ...notes] };
}
