/** Tables of another tool's flags, from which its help and `docs/compat-flags.md` derive. */

import { type UserError, userError } from '../core/errors.js';
import type { Flag, Typed } from '../io/flags.js';

/** `usage` may list several names, and `<value...>` takes every word up to the next flag. */
export interface ToolFlag extends Flag {
  /** `ignored` is accepted with a note, and `unsupported` is an error. `help` gives the reason. */
  readonly status?: 'ignored' | 'unsupported';
  readonly default?: Typed | boolean;
}

/** A tool's flags, by the title of their section in the help. */
export type ToolFlags = Readonly<Record<string, readonly ToolFlag[]>>;

/** Maps each usage to its help, or to further properties. A default is added to the help. */
export function supported(table: Readonly<Record<string, string | Partial<ToolFlag>>>): ToolFlag[] {
  return Object.entries(table).map(([usage, spec]) => {
    if (typeof spec === 'string') return { usage, help: spec };
    if (spec.default === undefined) return { usage, help: '', ...spec };
    const shown = `default: ${spec.default}`;
    return { usage, help: spec.help ? `${spec.help} (${shown})` : shown, default: spec.default };
  });
}

export function ignored(reason: string, ...usages: string[]): ToolFlag[] {
  return usages.map((usage) => ({ usage, help: reason, status: 'ignored' }));
}

export function unsupported(reason: string, ...usages: string[]): ToolFlag[] {
  return usages.map((usage) => ({ usage, help: reason, status: 'unsupported' }));
}

/** The error for a flag, or a flag and value, that loadgen cannot reproduce. */
export function unsupportedFlag(subject: string, reason: string, fix: string): UserError {
  return userError('unsupported-flag', { problem: `${subject} is not supported: ${reason}.`, fix });
}

export function namesOf(flag: Flag): string[] {
  return flag.usage.split(/,? /).filter((word) => word.startsWith('-'));
}

/** The name by which code looks a flag up: its first long name, if it has one. */
export function mainName(flag: Flag): string {
  const names = namesOf(flag);
  return names.find((name) => name.startsWith('--')) ?? names[0] ?? '';
}
