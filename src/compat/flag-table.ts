/** How another tool's flags are described. */
import { Help } from 'commander';
import type { Flag } from '../io/flags.js';

/** Its `usage` may list several names, and `<value...>` takes every word up to the next flag. */
export interface ToolFlag extends Flag {
  /** `idle` is accepted with a note, and `refused` stops the command. `help` is then the reason. */
  readonly fate?: 'idle' | 'refused';
}

export interface ToolFlagGroup {
  readonly title: string;
  readonly flags: readonly ToolFlag[];
}

const TERM_WIDTH = 38;
const HELP_WIDTH = 100;

/** Flags that are honoured, from their usages and their help. */
export function honoured(helps: Readonly<Record<string, string>>): ToolFlag[] {
  return Object.entries(helps).map(([usage, help]) => ({ usage, help }));
}

export function idle(reason: string, ...usages: string[]): ToolFlag[] {
  return usages.map((usage) => ({ usage, help: reason, fate: 'idle' }));
}

export function refused(reason: string, ...usages: string[]): ToolFlag[] {
  return usages.map((usage) => ({ usage, help: reason, fate: 'refused' }));
}

export function namesOf(flag: Flag): string[] {
  return flag.usage.split(/,? /).filter((word) => word.startsWith('-'));
}

/** The name that code asks for: the first long one, if there is any. */
export function mainName(flag: Flag): string {
  const names = namesOf(flag);
  return names.find((name) => name.startsWith('--')) ?? names[0] ?? '';
}

function groupLines({ title, flags }: ToolFlagGroup, help: Help): string[] {
  const kept = flags.filter((flag) => flag.fate === undefined);
  const lines = kept.map(({ usage, help: text }) =>
    usage.length > TERM_WIDTH
      ? `  ${usage}\n${help.formatItem('', TERM_WIDTH, text, help)}`
      : help.formatItem(usage, TERM_WIDTH, text, help),
  );
  for (const reason of new Set(flags.filter((flag) => flag.fate).map((flag) => flag.help))) {
    const sharing = flags.filter((flag) => flag.help === reason);
    const fate = sharing[0]?.fate === 'idle' ? 'No effect' : 'Refused';
    const text = `${sharing.map(mainName).join(', ')}. ${fate}: ${reason}.`;
    lines.push(
      help
        .boxWrap(text, HELP_WIDTH - 4)
        .replace(/^/gm, '    ')
        .slice(2),
    );
  }
  return [`${title}:`, ...lines];
}

export function describeFlags(groups: readonly ToolFlagGroup[]): string {
  const help = new Help();
  help.prepareContext({ helpWidth: HELP_WIDTH });
  return groups.map((group) => groupLines(group, help).join('\n')).join('\n\n');
}
