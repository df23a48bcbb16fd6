/** A thread that reads the server's Prometheus pages, so that no timing thread parses one. */

import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { Plan, Scraping } from '../src/core/plan.js';
import type { RunRequest } from '../src/core/runner.js';
import type { Reading, ScrapeRound } from '../src/core/scrape.js';
import { NO_SECRETS } from '../src/core/secrets.js';
import { openProber } from '../src/engine/exchange/prober.js';
import { printable } from '../src/io/text.js';
import { PageReader } from '../src/results/analysis/prometheus.js';
import { scrapesFile, storedRound } from '../src/results/store/blocks.js';
import { planFile } from '../src/results/store/layout.js';
import { LogWriter } from '../src/results/store/log-file.js';

type Task = Pick<RunRequest, 'plan' | 'secrets' | 'folder'> & { readonly scraping: Scraping };

const TIMEOUT_MS = 3000;

function pageUrls({ target }: Plan, { urls }: Scraping): string[] {
  const absolute = urls.flatMap((url) =>
    url.startsWith('/') ? target.endpoints.map(({ origin }) => origin + url) : url,
  );
  return [...new Set(absolute)];
}

/** Returns a function that scrapes the page once. Secrets go only to the load's own origins. */
function openPage(url: string, { plan, secrets }: Task): () => Promise<Reading> {
  const { origin, pathname, search } = new URL(url);
  const isLoadTarget = plan.target.endpoints.some((endpoint) => endpoint.origin === origin);
  // Withheld text is sent only where the page's own URL has its marker.
  const { proxyAuthorization, withheld } = secrets;
  const pageSecrets = isLoadTarget ? secrets : { ...NO_SECRETS, proxyAuthorization, withheld };
  const prober = openProber(plan.target, pageSecrets, { origin, base: '', route: null, query: '' });
  const reader = new PageReader();

  return async () => {
    let reply = await prober.fetch({ route: pathname + search, timeoutMs: TIMEOUT_MS });
    // Servers built on Starlette add a slash. No other redirect is followed.
    if (reply.status === 307) {
      reply = await prober.fetch({ route: `${pathname}/${search}`, timeoutMs: TIMEOUT_MS });
    }
    const atMs = Date.now();
    const { failure } = reply;
    const found = failure === null ? reader.read(reply.bytes.toString()) : null;
    if (found !== null) return { url, atMs, error: null, ...found };
    const error = failure
      ? printable(`${failure.kind}: ${failure.message}`, 200)
      : 'the page has no metric that loadgen recognizes';
    return { url, atMs, error, values: {}, wasReset: false, isDcgm: false };
  };
}

/** Posts the first round. After a message stops it, posts any disk error, or null. */
async function scrape(task: Task, port: MessagePort): Promise<void> {
  const pages = pageUrls(task.plan, task.scraping).map((url) => openPage(url, task));
  const stop = new AbortController();
  void once(port, 'message').then(() => stop.abort());
  const scrapeAll = (): Promise<ScrapeRound> => Promise.all(pages.map((page) => page()));

  const unsaved = [await scrapeAll()];
  port.postMessage(unsaved[0]);
  let file: LogWriter | undefined;
  for (let isLast = false; !isLast; ) {
    await delay(task.scraping.intervalMs, null, { signal: stop.signal }).catch(() => {});
    isLast = stop.signal.aborted;
    unsaved.push(await scrapeAll());
    // The runner requires an empty folder, so write nothing until it has saved the plan.
    if (existsSync(planFile(task.folder))) file ??= new LogWriter(scrapesFile(task.folder));
    if (file) for (const round of unsaved.splice(0)) file.append(storedRound(round));
  }
  await file?.close();
  port.postMessage(file?.writeError ?? null);
}

if (parentPort !== null) await scrape(workerData, parentPort);
