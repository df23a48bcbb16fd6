import { Command } from 'commander';
import { SIM_FLAGS } from '../../sim/flags.js';
import { TETHER_VARIABLE } from '../../sim/launch.js';
import { serveSimulator } from '../../sim/server.js';
import { readSimSettings, type SimOptions } from '../../sim/settings.js';
import { addFlags } from '../../terminal/add-flags.js';
import { printNotice, printResult } from '../../terminal/print.js';

async function simulate(options: SimOptions): Promise<void> {
  const settings = readSimSettings(options);
  const url = await serveSimulator(settings);

  // Explicit, because the first process of a container has no default handlers.
  process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
  if (process.env[TETHER_VARIABLE]) process.stdin.on('close', () => process.exit()).resume();

  printResult(url);
  const names = [...settings.models, ...settings.adapters].join(', ');
  printNotice(`Simulating ${names}. Send load with: loadgen --url ${url}`);
}

export function command(): Command {
  return addFlags(new Command(), SIM_FLAGS).action(simulate);
}
