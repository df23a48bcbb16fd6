/** Prints every command's help and tables as JSON. Node imports them far faster than vitest does. */
import { flagGroups, fullName, usageOf } from '../../dist/src/cli/help.js';
import { COMMAND_PAGES } from '../../dist/src/cli/help-pages.js';
import { loadCommand } from '../../dist/src/cli/load-command.js';

const loaded = await Promise.all([null, ...Object.keys(COMMAND_PAGES)].map(loadCommand));

const commands = loaded.flat().map((described) => {
  const { command, page, toolFlags } = described;
  return {
    name: fullName(command),
    usage: usageOf(command),
    page,
    isFrontEnd: toolFlags !== undefined,
    operands: command.registeredArguments.map((it) => [it.name(), it.description]),
    groups: flagGroups(described),
    help: command.helpInformation(),
  };
});
console.log(JSON.stringify(commands));
