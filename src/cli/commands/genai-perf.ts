import type { Command } from 'commander';
import { frontEnd } from '../../compat/front-end.js';
import { ANALYZER_FLAGS } from '../../compat/genai-perf/analyzer-flags.js';
import { readGenaiCommand } from '../../compat/genai-perf/command.js';
import { GENAI_PERF_FLAGS } from '../../compat/genai-perf/flags.js';
import { readLines } from '../../compat/genai-perf/lines.js';
import { runProfile } from '../../compat/genai-perf/profile.js';
import { terminalNotifier } from '../../terminal/print.js';

async function run(words: readonly string[]): Promise<void> {
  const job = await readGenaiCommand(readLines(words, terminalNotifier));
  if (job.lines.form !== 'analyze') return runProfile(job);
  return (await import('../../compat/genai-perf/analyze.js')).runAnalyze(job);
}

export function command(): Command {
  const usage = '[profile|analyze] <flags> [-- <perf_analyzer flags>]';
  return frontEnd(usage, [...GENAI_PERF_FLAGS, ANALYZER_FLAGS], run);
}
