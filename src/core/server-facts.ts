export interface ServedModel {
  readonly name: string;
  /** The base model of an adapter, else null. */
  readonly parent: string | null;
  readonly contextLimit: number | null;
}

/** What preflight learned of the server. Saved in the plan; null means not found out. */
export interface ServerFacts {
  /** Such as `vllm` or `llama.cpp`. */
  readonly kind: string | null;
  readonly models: readonly ServedModel[];
  /** The least context limit among the run's models. */
  readonly contextLimit: number | null;
  /** Tokens that the server counts beyond the text: its chat template and special tokens. */
  readonly templateTokens: number | null;
  /** The server's tokens per word of `probePrompt`, for sizing prompts without a tokenizer. */
  readonly tokensPerWord: number | null;
}
