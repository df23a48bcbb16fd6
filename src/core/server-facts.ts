/** In tokens, and null where unknown: the most in a whole request, and in its input alone. */
export interface LengthLimits {
  readonly contextLimit: number | null;
  readonly inputLimit: number | null;
}

export interface ServedModel {
  readonly name: string;
  /** The base model of an adapter, else null. */
  readonly parent: string | null;
  /** The most tokens in a request's input and output together. */
  readonly contextLimit: number | null;
  /** The most tokens in its input alone, for a server that limits that too. */
  readonly inputLimit?: number | null;
}

/** What preflight learned of the server. Saved in the plan; null means not found out. */
export interface ServerFacts {
  /** Such as `vllm` or `llama.cpp`. */
  readonly kind: string | null;
  readonly models: readonly ServedModel[];
  /** The least context limit among the run's models. */
  readonly contextLimit: number | null;
  /** The least input limit among them. */
  readonly inputLimit?: number | null;
  /** An output limit that the server accepted, if it has a minimum. */
  readonly probeOutputTokens?: number | null;
  /** Tokens that the server counts beyond the text: its chat template and special tokens. */
  readonly templateTokens: number | null;
  /** The server's tokens per word of `probePrompt`, for sizing prompts without a tokenizer. */
  readonly tokensPerWord: number | null;
}
