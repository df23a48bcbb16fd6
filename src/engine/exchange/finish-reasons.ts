/** Other protocols' words for OpenAI's finish reasons, so that runs compare across servers. */
const SYNONYMS = new Map([
  ['length', 'length'],
  ['max_tokens', 'length'],
  ['max_output_tokens', 'length'],
  ['max_length', 'length'],
  ['model_length', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['stop', 'stop'],
  ['complete', 'stop'],
  ['end_turn', 'stop'],
  ['eos', 'stop'],
  ['eos_token', 'stop'],
  ['stop_sequence', 'stop'],
]);

/** Words are matched singly, since servers combine them: `network_error`, `ERROR_LIMIT`. */
const FAILURE_WORDS =
  /(^|[^a-z])(abort(ed)?|cancell?ed|error|fail(ed|ure)|insufficient|interrupted|malformed|overloaded|timed_?out|timeout|not_finished)($|[^a-z])/i;

/** True when the server gave up. A content filter's stop is an answer, and is not included. */
export function isFailureReason(reason: string): boolean {
  return FAILURE_WORDS.test(reason);
}

export function commonReason(reason: string): string {
  return SYNONYMS.get(reason.toLowerCase()) ?? reason;
}
