/** Lays out every command's `--help`, from its page and its flags. */
import type { Command, Help } from 'commander';
import { mainName, namesOf, type ToolFlag, type ToolFlags } from '../compat/flag-table.js';
import { COMMAND_PAGES, type HelpPage, OVERVIEW, VALUE_FORMS } from './help-pages.js';

/** A command with what its help shows. */
export interface DescribedCommand {
  readonly command: Command;
  readonly page: HelpPage;
  /** Only for a front end, whose flags commander does not parse. */
  readonly toolFlags?: ToolFlags | undefined;
}

interface SharedReason {
  readonly status: NonNullable<ToolFlag['status']>;
  readonly reason: string;
  readonly flags: readonly ToolFlag[];
}

type Row = readonly [term: string, text: string];

/** A longer term gets a line of its own, so that it does not narrow every description. */
const MAX_TERM_WIDTH = 28;
const MAX_PAGE_WIDTH = 110;
/** commander's title for the flags of no other group, which are the command's own. */
const OWN_GROUP = 'Options';
const HELP_FLAG: ToolFlag = { usage: '-h, --help', help: 'print this page' };

export const STATUS_NAMES = { ignored: 'No effect', unsupported: 'Refused' } as const;

/** A command's visible flags by group, with its own group first. */
export function flagGroups({ command, page, toolFlags }: DescribedCommand): ToolFlags {
  if (toolFlags) return toolFlags;

  const groups: Record<string, ToolFlag[]> = { [OWN_GROUP]: [] };
  for (const option of command.options.filter(({ hidden }) => !hidden)) {
    const title = option.helpGroupHeading?.replace(/:$/, '') ?? OWN_GROUP;
    const help = page.meanings?.[option.long ?? ''] ?? option.description;
    groups[title] ??= [];
    groups[title].push({ usage: option.flags, help });
  }
  return groups;
}

/** The flags that have no effect or are refused, joined where they share a reason. */
export function byReason(flags: readonly ToolFlag[]): SharedReason[] {
  return flags.flatMap(({ status, help: reason }, index) => {
    const isSame = (flag: ToolFlag): boolean => flag.status === status && flag.help === reason;
    if (status === undefined || flags.findIndex(isSame) !== index) return [];
    return [{ status, reason, flags: flags.filter(isSame) }];
  });
}

/** Such as `loadgen k8s run`. */
export function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}

export function usageOf(command: Command): string {
  return `${fullName(command)} ${command.usage().replace('[options]', '[flags]')}`;
}

function indented(text: string): string {
  return text.replace(/^/gm, '  ');
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : [[`${title}:`, ...lines].join('\n')];
}

function rowLines(rows: readonly Row[], help: Help): string[] {
  const width = Math.min(MAX_TERM_WIDTH, Math.max(...rows.map(([term]) => term.length)));
  return rows.map(([term, text]) =>
    term.length > width
      ? `  ${term}\n${help.formatItem('', width, text, help)}`
      : help.formatItem(term, width, text, help),
  );
}

function flagLines(flags: readonly ToolFlag[], help: Help, pageWidth: number): string[] {
  const rows = flags.filter(({ status }) => !status).map((flag): Row => [flag.usage, flag.help]);
  const lists = byReason(flags).map(({ status, reason, flags: sharing }) => {
    const text = `${sharing.map(mainName).join(', ')}. ${STATUS_NAMES[status]}: ${reason}.`;
    return `  ${help.boxWrap(text, pageWidth - 4).replaceAll('\n', '\n    ')}`;
  });
  return [...rowLines(rows, help), ...lists];
}

function commandRows({ command, page }: DescribedCommand, help: Help): Row[] {
  if (page === OVERVIEW) {
    return Object.entries(COMMAND_PAGES).map(([name, { summary }]) => [name, summary]);
  }
  return help
    .visibleCommands(command)
    .filter((child) => command.commands.includes(child))
    .map((child) => [child.name(), child.description()]);
}

export function formatHelp(described: DescribedCommand, help: Help): string {
  const { command, page } = described;
  const pageWidth = Math.min(help.helpWidth ?? MAX_PAGE_WIDTH, MAX_PAGE_WIDTH);
  help.helpWidth = pageWidth;
  const rowSection = (title: string, rows: readonly Row[]): string[] =>
    section(title, rowLines(rows, help));
  const flagSection = (title: string, flags: readonly ToolFlag[]): string[] =>
    section(title, flagLines(flags, help, pageWidth));

  const groups = flagGroups(described);
  const all = Object.values(groups).flat();
  const main = page.mainFlags.flatMap(
    (name) => all.find((flag) => namesOf(flag).includes(name)) ?? [],
  );
  const others = Object.entries(groups).flatMap(([title, flags]) =>
    flagSection(
      title === OWN_GROUP ? 'Other flags' : title,
      flags.filter((flag) => !main.includes(flag)),
    ),
  );
  const operands = help.visibleArguments(command).map((it): Row => [it.name(), it.description]);
  const takesDistributions = all.some((flag) => mainName(flag) === '--input-tokens');

  const paragraphs = [
    `Usage: ${usageOf(command)}`,
    help.boxWrap(`${page.summary}.`, pageWidth),
    ...section('Examples', page.examples.map(indented)),
    ...rowSection('Arguments', operands),
    ...flagSection('Main flags', main),
    ...rowSection('Commands (each has its own --help)', commandRows(described, help)),
    ...(page.notes ? [help.boxWrap(page.notes, pageWidth)] : []),
    ...rowSection('Values', takesDistributions ? Object.entries(VALUE_FORMS) : []),
    ...others,
    ...flagSection('Help', [HELP_FLAG]),
  ];
  return `${paragraphs.join('\n\n')}\n`;
}
