import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '../io/write-file.js';
import { callout } from '../report/html/blocks.js';
import { type Content, type Html, html } from '../report/html/markup.js';
import { renderPage } from '../report/html/page.js';
import { readSummary } from '../results/store/run-folder.js';
import { roughTime } from './figures.js';
import type { StudyResult } from './study.js';
import type { Trial } from './trials.js';

/** A link to something in the study's folder. */
export function link(path: string, text: string): Html {
  return html`<a href="${path.split('/').map(encodeURIComponent).join('/')}">${text}</a> `;
}

export function runLink(folder: string): Html {
  return link(`${folder}/report.html`, /\d+/.exec(folder)?.[0] ?? folder);
}

/** Adds a last column to the rows of a text table, whose first is its heading. */
export function withColumn(
  rows: readonly (readonly string[])[],
  heading: string,
  cells: readonly Content[],
): Content[][] {
  return rows.map((row, index) => [...row, index === 0 ? heading : cells[index - 1]]);
}

/** Made once all load is over, for the trials that have none yet. */
export async function writeTrialPages(
  folder: string,
  trials: readonly Trial<unknown>[],
): Promise<void> {
  const { reportFile, writeRunPage } = await import('../report/run-page.js');
  for (const path of trials.map((trial) => join(folder, trial.folder))) {
    const summary = existsSync(reportFile(path)) ? null : await readSummary(path);
    if (summary !== null) await writeRunPage(path, summary);
  }
}

export async function writeStudyPage(
  folder: string,
  result: StudyResult,
  body: Content,
): Promise<void> {
  const { study, status, simulated, seed, load_s, findings } = result;
  const caveats = findings.map(({ message }) => message);
  const page = await renderPage({
    title: `loadgen ${study}`,
    subtitle: [
      `Seed ${seed}, and ${roughTime(load_s)} of load. `,
      link('result.json', 'result.json'),
    ],
    simulated,
    body: [
      status === 'partial' && callout('warn', 'This study is unfinished.'),
      caveats.length > 0 && callout('warn', 'Caveats', caveats),
      body,
    ],
  });
  await writeAtomically(join(folder, 'report.html'), page);
}
