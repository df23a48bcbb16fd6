/** An input of a Triton model. */
export interface TensorSpec {
  readonly name: string;
  /** Such as `BYTES` or `INT32`. */
  readonly datatype: string;
  /** With any batch dimension; -1 where the size is free. */
  readonly shape: readonly number[];
}

/** What requests to one Triton model are built from. */
export interface TritonModel {
  readonly name: string;
  /** True when it may answer one request many times, which is how a model streams. */
  readonly decoupled: boolean;
  readonly inputs: readonly TensorSpec[];
  /** The tensors that hold the prompt and the reply. */
  readonly textInput: string;
  readonly textOutput: string;
}

/** Benchmarks whose OpenAI bodies can be matched in shape. */
export const BODY_STYLES = ['vllm', 'genai-perf', 'aiperf', 'sglang'] as const;

/** What one server accepts, among the fields on which servers differ. Saved in the plan. */
export interface Dialect {
  /** The name of the output limit on the chat route. */
  readonly maxTokensField: 'max_tokens' | 'max_completion_tokens';
  /** Whether to ask the server to generate up to the output limit (`ignore_eos` and the like). */
  readonly ignoreEos: boolean;
  /** Whether to send `stream_options.include_usage`. */
  readonly streamUsage: boolean;
  /** Absent for loadgen's own shape. */
  readonly bodyStyle?: (typeof BODY_STYLES)[number];
  /** Present when a rerank server takes its documents as `texts`, as TEI does. */
  readonly ranksTexts?: true;
  /** From the server's metadata. A model that is missing here is assumed to use the vLLM back end. */
  readonly triton?: readonly TritonModel[];
}

/** Used until preflight finds that the server needs other fields. */
export const DEFAULT_DIALECT: Dialect = {
  maxTokensField: 'max_tokens',
  ignoreEos: true,
  streamUsage: true,
};
