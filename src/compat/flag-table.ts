/** Tables of another tool's flags, and the help text generated from them. */

import { Help } from 'commander';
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

const TERM_WIDTH = 38;
const HELP_WIDTH = 100;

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

function describeGroup(title: string, flags: readonly ToolFlag[], help: Help): string {
  const effective = flags.filter((flag) => flag.status === undefined);
  const lines = effective.map(({ usage, help: text }) =>
    usage.length > TERM_WIDTH
      ? `  ${usage}\n${help.formatItem('', TERM_WIDTH, text, help)}`
      : help.formatItem(usage, TERM_WIDTH, text, help),
  );
  for (const reason of new Set(flags.filter((flag) => flag.status).map((flag) => flag.help))) {
    const sharing = flags.filter((flag) => flag.help === reason);
    const status = sharing[0]?.status === 'ignored' ? 'No effect' : 'Refused';
    const text = `${sharing.map(mainName).join(', ')}. ${status}: ${reason}.`;
    const wrapped = help.boxWrap(text, HELP_WIDTH - 4);
    lines.push(`  ${wrapped.replaceAll('\n', '\n    ')}`);
  }
  return [`${title}:`, ...lines].join('\n');
}

export function describeFlags(groups: ToolFlags): string {
  const help = new Help();
  help.prepareContext({ helpWidth: HELP_WIDTH });
  return Object.entries(groups)
    .map(([title, flags]) => describeGroup(title, flags, help))
    .join('\n\n');
}
