import { type Command, Option } from 'commander';
import { type FlagGroup, type OptionTable, tableFlags } from '../io/flags.js';

export function addFlags(command: Command, groups: readonly FlagGroup[]): Command {
  for (const { title, flags } of groups) {
    for (const flag of flags) {
      const help = flag.env ? `${flag.help} (or ${flag.env})` : flag.help;
      const option = new Option(flag.usage, help).helpGroup(`${title}:`);
      if (flag.repeatable) option.argParser((value, earlier: string[] = []) => [...earlier, value]);
      command.addOption(option);
    }
  }
  return command;
}

export function addOptions(command: Command, table: OptionTable, title = 'Options'): Command {
  return addFlags(command, [{ title, flags: tableFlags(table) }]);
}
