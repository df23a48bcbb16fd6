import type { Command } from 'commander';
import type { ToolFlags } from '../compat/flag-table.js';
import { type DescribedCommand, formatHelp } from './help.js';
import { COMMAND_PAGES, type HelpPage, OVERVIEW, SUBCOMMAND_PAGES } from './help-pages.js';

/** What a file in `commands/` exports. */
interface CommandModule {
  command(): Command;
  readonly toolFlags?: ToolFlags;
}

function pageOf(name: string): HelpPage {
  const page = COMMAND_PAGES[name] ?? SUBCOMMAND_PAGES[name];
  if (page === undefined) throw new Error(`loadgen ${name} has no entry in help-pages.ts.`);
  return page;
}

function withHelp(described: DescribedCommand): DescribedCommand {
  described.command
    .description(described.page.summary)
    .configureHelp({ formatHelp: (_, help) => formatHelp(described, help) });
  return described;
}

/**
 * Imports only the named command, so that a run starts quickly, and returns it followed by its
 * subcommands. Null stands for a command line without a name, which is a run.
 */
export async function loadCommand(
  name: string | null,
): Promise<[DescribedCommand, ...DescribedCommand[]]> {
  const module: CommandModule = await import(`./commands/${name ?? 'run'}.js`);
  const command = module.command();
  if (name === null) {
    command.name('loadgen').usage('[command] [options]');
    return [withHelp({ command, page: OVERVIEW })];
  }

  command.name(`loadgen ${name}`);
  const subcommands = command.commands.map((child) =>
    withHelp({ command: child, page: pageOf(`${name} ${child.name()}`) }),
  );
  return [withHelp({ command, page: pageOf(name), toolFlags: module.toolFlags }), ...subcommands];
}
