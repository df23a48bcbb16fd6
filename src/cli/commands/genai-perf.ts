import type { Command } from 'commander';
import { frontEnd } from '../../compat/front-end.js';
import { ANALYZER_FLAGS } from '../../compat/genai-perf/analyzer-flags.js';
import { readGenaiArgs } from '../../compat/genai-perf/args.js';
import { GENAI_PERF_FLAGS } from '../../compat/genai-perf/flags.js';
import { readGenaiJob } from '../../compat/genai-perf/job.js';
import { runProfile } from '../../compat/genai-perf/profile.js';
import { terminalNotifier } from '../../terminal/print.js';

async function run(words: readonly string[]): Promise<void> {
  const job = await readGenaiJob(readGenaiArgs(words, terminalNotifier));
  if (job.args.form !== 'analyze') return runProfile(job);
  return (await import('../../compat/genai-perf/analyze.js')).runAnalyze(job);
}

export const toolFlags = { ...GENAI_PERF_FLAGS, 'After --, for perf_analyzer': ANALYZER_FLAGS };

export function command(): Command {
  return frontEnd('[profile|analyze] <flags> [-- <perf_analyzer flags>]', run);
}
