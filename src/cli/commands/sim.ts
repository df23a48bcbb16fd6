import { Command } from 'commander';
import type { JsonObject } from '../../core/json.js';
import { EXIT_WITH_PARENT_VARIABLE } from '../../sim/launch.js';
import { serveSimulator } from '../../sim/server.js';
import { readSimSettings, SIM_OPTION_GROUPS } from '../../sim/settings.js';
import { addOptions } from '../../terminal/add-flags.js';
import { printNotice, printResult } from '../../terminal/print.js';

async function simulate(options: JsonObject): Promise<void> {
  const settings = readSimSettings(options);
  const url = await serveSimulator(settings);

  // Explicit, because PID 1 in a container has no default signal handlers.
  process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
  if (process.env[EXIT_WITH_PARENT_VARIABLE])
    process.stdin.on('close', () => process.exit()).resume();

  printResult(url);
  const names = [...settings.models, ...settings.adapters].join(', ');
  printNotice(`Simulating ${names}. Send load with: loadgen --url ${url}`);
}

export function command(): Command {
  const sim = new Command();
  for (const [title, table] of Object.entries(SIM_OPTION_GROUPS)) addOptions(sim, table, title);
  return sim.action(simulate);
}
