/** The files that GenAI-Perf leaves. As there, those of an earlier run are replaced. */
import { join } from 'node:path';
import { writePieces } from '../files.js';
import type { GenaiFigures } from './figures.js';
import { inputsFile, profileExport } from './profile-export.js';
import { genaiCsv, genaiJson, nanosecondCsv } from './tables.js';

const OLD_INPUTS = 'llm_inputs.json';

export async function writeArtifacts(folder: string, figures: GenaiFigures): Promise<void> {
  const { stem, isLegacy, hasPlots } = figures.settings;
  const json = JSON.stringify(genaiJson(figures), null, 2);
  await writePieces(join(folder, `${stem}_genai_perf.json`), [json]);
  await writePieces(join(folder, `${stem}_genai_perf.csv`), [genaiCsv(figures)]);
  await writePieces(join(folder, `${stem}.json`), profileExport(figures));
  await writePieces(join(folder, isLegacy ? OLD_INPUTS : 'inputs.json'), inputsFile(figures));
  if (hasPlots) await (await import('./plots.js')).writePlots(join(folder, 'plots'), figures);
}

/** Model Analyzer reads the first of these in its own folder, and then removes all three. */
export async function writeForModelAnalyzer(figures: GenaiFigures): Promise<void> {
  await writePieces('profile_export_genai_perf.csv', [nanosecondCsv(figures)]);
  await writePieces('profile_export.json', profileExport(figures));
  await writePieces(OLD_INPUTS, inputsFile(figures));
}
