import type { FindingCode, Severity } from './codes.js';

/** Something that a reader of the results should know, in plain words with its evidence. */
export interface Finding<Code extends string = FindingCode> {
  readonly code: Code;
  readonly message: string;
  /** It follows from the code, and is filled in for every finding of a summary. */
  readonly severity?: Severity;
}

/** Receives messages from the preparation of a run. Only the command line prints. */
export interface Notifier {
  /** A fact or a choice that was made: shown once, and saved with the plan. */
  note(message: string): void;
  /** A caveat on the results: shown now, and again in the run's verdict. */
  warn(finding: Finding): void;
  /** The progress of slow work. Not saved. */
  status(message: string): void;
}

/** The findings that have a message, from a table of messages by code. */
export function findingsIn(
  messages: Partial<Record<FindingCode, string | false | null>>,
): Finding[] {
  const codes = Object.keys(messages) as FindingCode[];
  return codes.flatMap((code) => (messages[code] ? [{ code, message: messages[code] }] : []));
}

export function hasFinding(
  { verdict }: { readonly verdict: { readonly findings: readonly Finding[] } },
  code: FindingCode,
): boolean {
  return verdict.findings.some((finding) => finding.code === code);
}
