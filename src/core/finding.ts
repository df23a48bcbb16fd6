/** Something that a reader of the results should know, in plain words with its evidence. */
export interface Finding {
  /** Stable across releases, such as `cap-limited`. */
  readonly code: string;
  readonly message: string;
}

/** Where work before the load says what it learns. Only the command line prints. */
export interface Notifier {
  /** A fact or a choice that was made: shown once, and saved with the plan. */
  note(message: string): void;
  /** A caveat on the results: shown now, and again in the run's verdict. */
  warn(finding: Finding): void;
  /** Says that slow work is going on. Not saved. */
  status(message: string): void;
}
