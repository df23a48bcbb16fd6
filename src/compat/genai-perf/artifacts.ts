/** Writes GenAI-Perf's artifact files, replacing those of an earlier run as the tool does. */

import { join } from 'node:path';
import { writeChunks } from '../result-files.js';
import { inputsFile, profileExport } from './profile-export.js';
import type { GenaiResults } from './results.js';
import { genaiCsv, genaiJson, nanosecondCsv } from './tables.js';

const LEGACY_INPUTS = 'llm_inputs.json';

export async function writeArtifacts(folder: string, results: GenaiResults): Promise<void> {
  const { stem, isLegacy, hasPlots } = results.settings;
  const json = JSON.stringify(genaiJson(results), null, 2);
  await writeChunks(join(folder, `${stem}_genai_perf.json`), [json]);
  await writeChunks(join(folder, `${stem}_genai_perf.csv`), [genaiCsv(results)]);
  await writeChunks(join(folder, `${stem}.json`), profileExport(results));
  await writeChunks(join(folder, isLegacy ? LEGACY_INPUTS : 'inputs.json'), inputsFile(results));
  if (hasPlots) await (await import('./plots.js')).writePlots(join(folder, 'plots'), results);
}

/** Model Analyzer reads the CSV from its working folder, and then deletes all three files. */
export async function writeForModelAnalyzer(results: GenaiResults): Promise<void> {
  await writeChunks('profile_export_genai_perf.csv', [nanosecondCsv(results)]);
  await writeChunks('profile_export.json', profileExport(results));
  await writeChunks(LEGACY_INPUTS, inputsFile(results));
}
