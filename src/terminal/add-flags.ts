import { type Command, Option } from 'commander';
import { type FlagGroup, type OptionTable, tableFlags } from '../io/flags.js';
import { printNotice } from './print.js';

/** A script may override a flag by repeating it, but two values may also be meant to add up. */
function keepLast({ long }: Option): (value: string, earlier?: string) => string {
  return (value, earlier = value) => {
    if (earlier !== value) printNotice(`${long} is given more than once. The last is used.`);
    return value;
  };
}

export function addFlags(command: Command, groups: readonly FlagGroup[]): Command {
  for (const { title, flags } of groups) {
    for (const flag of flags) {
      const help = flag.env ? `${flag.help} (or ${flag.env})` : flag.help;
      const option = new Option(flag.usage, help).helpGroup(`${flag.group ?? title}:`);
      if (flag.repeatable) option.argParser((value, earlier: string[] = []) => [...earlier, value]);
      else if (option.required) option.argParser(keepLast(option));
      command.addOption(option);
    }
  }
  return command;
}

export function addOptions(command: Command, table: OptionTable, title = 'Options'): Command {
  return addFlags(command, [{ title, flags: tableFlags(table) }]);
}
