import { pipeline } from 'node:stream/promises';
import { Command } from 'commander';
import { EXIT, errorCode, errorMessage, UserError, userError } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions } from '../../io/flags.js';
import { oneOf } from '../../io/values.js';
import { EXPORT_FORMATS, exportRows } from '../../report/export.js';
import { addOptions } from '../../terminal/add-flags.js';
import { markReported } from '../../terminal/output-errors.js';
import { terminalNotifier } from '../../terminal/print.js';
import { refuseGroup, warnOfStrays } from '../stored-runs.js';

const OPTIONS = {
  format: {
    usage: '--format <format>',
    help: EXPORT_FORMATS.join(' or '),
    parse: oneOf(EXPORT_FORMATS),
    default: 'jsonl',
  },
} as const satisfies OptionTable;

function warnOfDamage(fault: string): void {
  const message = `${fault} The rows that can be read are exported.`;
  terminalNotifier.warn({ code: 'records-damaged', message });
}

async function printRows(folder: string, given: JsonObject): Promise<void> {
  const { format } = parseOptions(OPTIONS, given);
  await refuseGroup(folder);
  await warnOfStrays(folder);
  try {
    await pipeline(exportRows(folder, format, warnOfDamage), process.stdout, { end: false });
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (errorCode(error) === 'EPIPE') return;
    markReported(error);
    const problem = 'The rows could not all be written.';
    throw userError('export-failed', { problem, evidence: errorMessage(error) }, EXIT.failed);
  }
}

export function command(): Command {
  return addOptions(new Command(), OPTIONS).argument('<run>', 'a run folder').action(printRows);
}
