import type { JsonObject } from '../../../core/json.js';
import type { TrialFailure } from '../evaluation.js';

/** A setting that did not work. It is recorded, and the search goes on. */
export class SettingError extends Error {
  readonly kind: TrialFailure['kind'];

  constructor(kind: TrialFailure['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

/** A server with one setting in place, though it may still be starting. */
export interface Applied {
  /** Values for placeholders beyond the setting's own, such as `port`. */
  readonly values?: JsonObject;
  /** Aborted, with a `SettingError`, if the server's process ends. */
  readonly died?: AbortSignal;
  release?(): Promise<void>;
}

/** How a server that outlives the study is put back. `folder` holds what `save` wrote. */
export interface Original {
  /** Equal for every study of this server. */
  readonly key: string;
  save(folder: string, log: string): Promise<void>;
  restore(folder: string, log: string): Promise<void>;
}

/** One way of applying settings. `original` is the folder of `Original`. */
export interface TunedServer {
  /** Null for a server that the study starts and stops itself. */
  readonly original: Original | null;
  /** Values that must not stay in a log. */
  readonly secrets: readonly string[];
  apply(setting: JsonObject, original: string, log: string, signal: AbortSignal): Promise<Applied>;
  /** The files that put a setting to use, by their paths. */
  files(setting: JsonObject, original: string): Promise<Readonly<Record<string, string>>>;
}
