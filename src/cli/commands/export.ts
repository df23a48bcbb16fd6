import { pipeline } from 'node:stream/promises';
import { Command } from 'commander';
import { EXIT, errorCode, errorMessage, UserError, userError } from '../../core/errors.js';
import { readChoice } from '../../io/values.js';
import { EXPORT_FORMATS, exportRows } from '../../report/export.js';
import { terminalNotifier } from '../../terminal/print.js';

function warnOfDamage(path: string): void {
  const message = `${path} is cut short or damaged. The rows before that place are given.`;
  terminalNotifier.warn({ code: 'records-damaged', message });
}

export function command(): Command {
  return new Command()
    .argument('<run>', 'a run folder')
    .option('--format <format>', EXPORT_FORMATS.join(' or '), 'jsonl')
    .action(async (folder: string, flags: { format: string }) => {
      const format = readChoice('--format', flags.format, EXPORT_FORMATS);
      try {
        await pipeline(exportRows(folder, format, warnOfDamage), process.stdout, { end: false });
      } catch (error) {
        if (error instanceof UserError) throw error;
        if (errorCode(error) === 'EPIPE') return;
        const explanation = {
          problem: 'The rows could not all be written.',
          evidence: errorMessage(error),
        };
        throw userError('export-failed', explanation, EXIT.failed);
      }
    });
}
