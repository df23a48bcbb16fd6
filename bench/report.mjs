// What analysis and report.html cost, by the length of a run: node bench/report.mjs [requests...]
// A long run's folder is made by repeating the records of one short simulated run.
import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  readBlockFile,
  storedBlock,
  storedJournalEntry,
} from '../dist/src/results/store/blocks.js';
import * as layout from '../dist/src/results/store/layout.js';
import { encodeEntry } from '../dist/src/results/store/log-file.js';
import { readSummary } from '../dist/src/results/store/run-folder.js';

const SEED_REQUESTS = 1000;
const SEED_US = 5_000_000;
const INSTANTS = ['dueUs', 'clearedUs', 'sentUs', 'firstUs', 'lastUs', 'endUs'];

function shifted(record, byUs) {
  const moved = { ...record };
  for (const name of INSTANTS) if (moved[name] !== null) moved[name] += byUs;
  return moved;
}

async function makeFolder(folder, requests) {
  const { run } = await import('../dist/src/index.js');
  const { rebuildRun } = await import('../dist/src/run/finish.js');
  const load = {
    rate: (SEED_REQUESTS * 1e6) / SEED_US,
    arrival: 'constant',
    requests: SEED_REQUESTS,
  };
  await run({ ...load, inputTokens: 'uniform:50:500', outputTokens: 8, workers: 1, out: folder });

  const part = layout.shardFolder(folder, 0);
  const blocks = [];
  for await (const block of readBlockFile(layout.workerFile(part, 0))) blocks.push(block);
  const copies = Math.ceil(requests / SEED_REQUESTS);
  for (let copy = 1; copy < copies; copy++) {
    const entries = blocks.map((block) => {
      const records = block.records.map((record) => shifted(record, copy * SEED_US));
      return encodeEntry(storedBlock({ ...block, records }));
    });
    appendFileSync(layout.workerFile(part, 0), Buffer.concat(entries));
  }

  const last = {
    ...{
      atUs: copies * SEED_US + 1e6,
      lastDueUs: copies * SEED_US,
      started: copies * SEED_REQUESTS,
    },
    ...{ unsent: 0, waiting: 0, open: 0, peakOpen: 1, cpuUs: 0, throttledUs: null },
    end: { stop: null, diskTrouble: null },
  };
  appendFileSync(layout.journalFile(part), encodeEntry(storedJournalEntry(last)));
  rmSync(layout.histogramsFile(part));
  await rebuildRun(folder);
}

async function cpuMsOf(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return Math.round((user + system) / 1000);
}

/** In a fresh process that has loaded what a run has, so that loading the rest is counted. */
async function measure(folder) {
  await import('../dist/src/terminal/present.js');
  const { withAnalysis } = await import('../dist/src/run/finish.js');
  const summary = await readSummary(folder);
  const analysisMs = await cpuMsOf(() => withAnalysis(folder, summary));
  const pageMs = await cpuMsOf(async () =>
    (await import('../dist/src/report/run-page.js')).writeRunPage(folder, summary),
  );
  const pageKb = Math.round(statSync(join(folder, 'report.html')).size / 1000);
  const peakMb = Math.round(process.resourceUsage().maxRSS / 1000);
  console.log(`| ${[summary.requests.due, analysisMs, pageMs, pageKb, peakMb].join(' | ')} |`);
}

const args = process.argv.slice(2);
if (args[0] === '--measure') await measure(args[1]);
else if (args[0] === '--make') await makeFolder(args[1], Number(args[2]));
else {
  const again = (...words) =>
    execFileSync(process.execPath, [fileURLToPath(import.meta.url), ...words], {
      stdio: 'inherit',
    });
  console.log('| Requests | Analysis (CPU ms) | Page (CPU ms) | Page (kB) | Peak memory (MB) |');
  console.log('|---:|---:|---:|---:|---:|');
  for (const requests of args.length > 0 ? args : ['3000', '1000000']) {
    const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-'));
    try {
      again('--make', folder, requests);
      again('--measure', folder);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
}
