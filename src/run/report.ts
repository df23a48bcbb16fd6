import { errorMessage } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { printable } from '../io/text.js';
import { shellLine } from '../options/command.js';
import type { FinishedRun } from '../results/store/run-folder.js';

/** A longer run's page takes a second or more, so it is left to `loadgen report`. */
const MAX_AUTO_REPORT_REQUESTS = 200_000;

/** Writes `report.html` if that is quick, and returns its path. A failure only warns. */
export async function saveReport(
  { folder, summary }: FinishedRun,
  notifier: Notifier,
): Promise<string | null> {
  if (summary.requests.due > MAX_AUTO_REPORT_REQUESTS) {
    notifier.note(`For charts, run: ${shellLine(['loadgen', 'report', folder])}`);
    return null;
  }
  try {
    const { reportFile, writeRunPage } = await import('../report/run-page.js');
    await writeRunPage(folder, summary);
    return reportFile(folder);
  } catch (error) {
    const message = `report.html was not written: ${printable(errorMessage(error))}`;
    notifier.warn({ code: 'report-not-saved', message });
    return null;
  }
}
