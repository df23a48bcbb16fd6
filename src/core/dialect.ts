/** What one server accepts, among the fields on which servers differ. Saved in the plan. */
export interface Dialect {
  /** The name of the output limit on the chat route. */
  readonly maxTokensField: 'max_tokens' | 'max_completion_tokens';
  /** Whether to ask the server to go on to the output limit (`ignore_eos` and the like). */
  readonly ignoreEos: boolean;
  /** Whether to send `stream_options.include_usage`. */
  readonly streamUsage: boolean;
}

/** What is sent when preflight has not found better. */
export const DEFAULT_DIALECT: Dialect = {
  maxTokensField: 'max_tokens',
  ignoreEos: true,
  streamUsage: true,
};
