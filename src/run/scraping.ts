import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import { errorMessage } from '../core/errors.js';
import { findingsIn, type Notifier } from '../core/finding.js';
import type { Runner, RunRequest } from '../core/runner.js';
import type { ScrapeRound } from '../core/scrape.js';
import { printable } from '../io/text.js';
import { planFile } from '../results/store/layout.js';
import { scrapesFile } from '../results/store/scrapes.js';
import { saveSummary, withFindings, withServerMetrics } from './results.js';

interface Scraper {
  /** Empty if the thread failed. */
  readonly firstRound: ScrapeRound;
  /** Scrapes once more. Returns the error message if the thread or its file failed, else null. */
  finish(): Promise<string | null>;
  terminate(): Promise<unknown>;
}

async function startScraper({ plan, secrets, folder }: RunRequest): Promise<Scraper> {
  const worker = new Worker(new URL('../../workers/scraper.js', import.meta.url), {
    workerData: { plan, secrets, folder, scraping: plan.scraping },
  });
  const failed = new Promise<string>((resolve) => {
    worker.on('error', (error) => resolve(errorMessage(error)));
    worker.on('exit', () => resolve('its thread ended'));
  });
  const nextMessage = <Message>(): Promise<Message | string> =>
    Promise.race([once(worker, 'message').then(([message]) => message, errorMessage), failed]);

  const first = await nextMessage<ScrapeRound>();
  return {
    firstRound: typeof first === 'string' ? [] : first,
    finish() {
      worker.postMessage('stop');
      return nextMessage<null>().finally(() => worker.terminate());
    },
    terminate: () => worker.terminate(),
  };
}

/** Scrapes the plan's `--server-metrics` around any runner. A failure never stops the run. */
export function withScraping(runner: Runner, notifier?: Notifier): Runner {
  return {
    async run(request) {
      const { plan, folder } = request;
      if (plan.scraping === undefined) return runner.run(request);

      const scraper = await startScraper(request);
      for (const { url, error } of scraper.firstRound) {
        if (error !== null) notifier?.status(`Cannot scrape ${url} (${error}). The run goes on.`);
      }
      const summary = await runner.run(request).catch(async (error: unknown) => {
        await scraper.terminate();
        // A run that sent nothing leaves its folder empty, for another try.
        if (!existsSync(planFile(folder))) await rm(scrapesFile(folder), { force: true });
        throw error;
      });

      const failure = await scraper.finish();
      const message = `Scraping stopped early: ${printable(failure ?? '')}`;
      const findings = findingsIn({ 'scrape-failed': failure !== null && message });
      return saveSummary(folder, withFindings(await withServerMetrics(folder, summary), findings));
    },
  };
}
