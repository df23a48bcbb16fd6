/** Runs a command line of vLLM's benchmark, and reports the run in vLLM's formats. */

import { generatesText } from '../../core/batch.js';
import { badValue, readChoice, readNonNegative, readText } from '../../io/values.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { offerReport } from '../../terminal/present.js';
import { printNotice, terminalNotifier } from '../../terminal/print.js';
import type { CommandLine } from '../command-line.js';
import { readGoodput, tokenizerOf } from '../common-settings.js';
import { whileProfiling } from '../control-requests.js';
import { presentResults, runBenchmark, runTranslation } from '../front-end.js';
import { readCommandLine } from '../native-flags.js';
import { readRequests } from '../requests.js';
import { readDialect, splitProgram } from './dialect.js';
import { VLLM_FLAGS } from './flags.js';
import { readResultFile, writeResult } from './result-file.js';
import { VLLM_METRICS, type VllmReportOptions, vllmResults } from './results.js';
import { vllmTable } from './table.js';
import { readBackend, typedBackend } from './target.js';
import { translateVllm } from './translate.js';

function readPercent(value: string): number {
  const percent = readNonNegative('--metric-percentiles', value);
  if (percent <= 100) return percent;
  throw badValue('--metric-percentiles', value, 'numbers from 0 to 100');
}

function readReportOptions(line: CommandLine, generates: boolean): VllmReportOptions {
  const metrics = line.text('--percentile-metrics') ?? (generates ? 'ttft,tpot,itl' : 'e2el');
  return {
    generates,
    metrics: metrics.split(',').map((it) => readChoice('--percentile-metrics', it, VLLM_METRICS)),
    percents: line.readOrDefault('--metric-percentiles', readText).split(',').map(readPercent),
    goodput: readGoodput(line, ['ttft', 'tpot', 'e2el']),
  };
}

export async function runVllm(words: readonly string[]): Promise<void> {
  const [program, flags] = splitProgram(words);
  const line = readCommandLine(flags, VLLM_FLAGS);
  const dialect = readDialect(line, program, terminalNotifier);
  const backend = typedBackend(line, dialect);
  const reportOptions = readReportOptions(
    line,
    generatesText({ backend: readBackend(line, dialect) }),
  );
  const file = readResultFile(line, backend);
  const warmUps = line.integer('--num-warmups', 0) ?? 0;
  const isProfiled = line.has('--profile');
  const translation = await translateVllm(line, dialect, terminalNotifier);
  const { options, traffic } = translation;

  line.unusedNotes().forEach(printNotice);
  if (line.isPresent('--request-id-prefix')) {
    printNotice('--request-id-prefix: x-request-id is <request>-0, without the prefix.');
  }

  const resultPaths = file === null ? [] : [file.pathOf('result.json')];
  await runBenchmark(line, { first: translation, resultPaths, warmUps }, async (signal) => {
    const load = (): Promise<FinishedRun> => runTranslation(translation, signal);
    const run = await (isProfiled ? whileProfiling(options, load) : load());

    const isCurrent = dialect === 'current';
    // The legacy script counts prompt tokens on the client, special tokens included.
    const tokenizer = isCurrent ? null : await tokenizerOf(options);
    const specialTokens = tokenizer?.specialTokens ?? null;
    const settings = { ...reportOptions, isCurrent, traffic, specialTokens };
    const results = vllmResults(await readRequests(run.folder), run, settings);
    presentResults(vllmTable(results), run, line);
    if (file !== null) {
      printNotice(`vLLM's result is in ${await writeResult(file, translation, results, run)}`);
    }
    await offerReport(run);
  });
}
