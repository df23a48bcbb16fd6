import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import { errorMessage } from '../core/errors.js';
import { findingsIn, type Notifier } from '../core/finding.js';
import type { RunRequest } from '../core/runner.js';
import type { ScrapeRound } from '../core/scrape.js';
import type { Summary } from '../core/summary.js';
import { printable } from '../io/text.js';
import { scrapesFile } from '../results/store/blocks.js';
import { planFile } from '../results/store/layout.js';
import { saveSummary, withFindings, withServerMetrics } from './finish.js';

/** Scrapes the plan's `--server-metrics` around `run`. A failure never stops the run. */
export async function withScraping(
  { plan, secrets, folder }: RunRequest,
  run: () => Promise<Summary>,
  notifier?: Notifier,
): Promise<Summary> {
  if (plan.scraping === undefined) return run();

  const worker = new Worker(new URL('../../workers/scraper.js', import.meta.url), {
    workerData: { plan, secrets, folder, scraping: plan.scraping },
  });
  const failed = new Promise<string>((resolve) => {
    worker.on('error', (error) => resolve(errorMessage(error)));
    worker.on('exit', () => resolve('its thread ended'));
  });
  /** The error message instead, if the thread or its file failed. */
  const nextMessage = <Message>(): Promise<Message | string> =>
    Promise.race([once(worker, 'message').then(([message]) => message, errorMessage), failed]);

  const first = await nextMessage<ScrapeRound>();
  for (const { url, error } of typeof first === 'string' ? [] : first) {
    if (error !== null) notifier?.status(`Cannot scrape ${url} (${error}). The run goes on.`);
  }
  const summary = await run().catch(async (error: unknown) => {
    await worker.terminate();
    // A run that sent nothing leaves its folder empty, for another try.
    if (!existsSync(planFile(folder))) await rm(scrapesFile(folder), { force: true });
    throw error;
  });

  // The thread scrapes once more before it replies.
  worker.postMessage('stop');
  const failure = await nextMessage<null>().finally(() => worker.terminate());
  const message = `Scraping stopped early: ${printable(failure ?? '')}`;
  const findings = findingsIn({ 'scrape-failed': failure !== null && message });
  return saveSummary(folder, withFindings(await withServerMetrics(folder, summary), findings));
}
