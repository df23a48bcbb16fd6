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
export interface AppliedSetting {
  /** Values for placeholders beyond the setting's own, such as `port`. */
  readonly values?: JsonObject;
  /** Aborted, with a `SettingError`, if the server's process ends. */
  readonly exited?: AbortSignal;
  release?(): Promise<void>;
}

/** Saves and restores the config of a server that outlives the study. `folder` holds the backup. */
export interface OriginalConfig {
  /** Equal for every study of this server. */
  readonly key: string;
  save(folder: string, log: string): Promise<void>;
  restore(folder: string, log: string): Promise<void>;
}

/** One way of applying settings. `backupFolder` is where `OriginalConfig.save` wrote. */
export interface TunedServer {
  /** Null for a server that the study starts and stops itself. */
  readonly original: OriginalConfig | null;
  /** Values to redact from logs. */
  readonly secrets: readonly string[];
  apply(
    setting: JsonObject,
    backupFolder: string,
    log: string,
    signal: AbortSignal,
  ): Promise<AppliedSetting>;
  /** The files that let the user deploy a setting, by relative path. */
  files(setting: JsonObject, backupFolder: string): Promise<Readonly<Record<string, string>>>;
}
