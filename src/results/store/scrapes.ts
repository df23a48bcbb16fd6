/** The server's metrics, as an append-only file with one entry for each round of scrapes. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ScrapeRound } from '../../core/scrape.js';
import { checkFormat } from './json-file.js';
import { readLog } from './log-file.js';

const SCRAPES_FORMAT = 1;

export const scrapesFile = (folder: string): string => join(folder, 'server-metrics.msgpack');

export function storedRound(readings: ScrapeRound): unknown {
  return { format: SCRAPES_FORMAT, readings };
}

/** Yields nothing for a run without scrapes. An incomplete last entry is dropped. */
export async function* readRounds(folder: string): AsyncGenerator<ScrapeRound> {
  const path = scrapesFile(folder);
  if (!existsSync(path)) return;
  for await (const value of readLog(path)) {
    yield checkFormat(path, value, SCRAPES_FORMAT).readings as ScrapeRound;
  }
}
