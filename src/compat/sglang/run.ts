/** Runs a command line of SGLang's serving benchmark, and reports the run in SGLang's formats. */

import { userError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import type { FinishedRun } from '../../results/store/run-folder.js';
import { offerReport } from '../../terminal/present.js';
import { printNotice, terminalNotifier } from '../../terminal/print.js';
import { readGoodput, tokenizerOf } from '../common-settings.js';
import { whileProfiling } from '../control-requests.js';
import { presentResults, runBenchmark, runTranslation, type Translation } from '../front-end.js';
import { readCommandLine } from '../native-flags.js';
import { readRequests } from '../requests.js';
import { SGLANG_FLAGS } from './flags.js';
import { appendResult, readResultFile } from './result-line.js';
import { sglangResults } from './results.js';
import { type Profiling, readFlush, readProfiling, serverInfo } from './server-calls.js';
import { sglangTable } from './table.js';
import { translateSglang } from './translate.js';

const OLD_NAME = /^(sglang\.|.*\/)?bench_serving(\.py)?$/;
const NEW_NAME = /^(sglang\.)?(benchmark\.)?(server_traffic|serving|rust_client)$/;
const WARM_UP_OUTPUT_TOKENS = 32;

/** Separates an optional leading name of the module, with or without `-m`, from the flags. */
export function splitModule(words: readonly string[]): { isOldName: boolean; flags: string[] } {
  const [name = '', ...flags] = words[0] === '-m' ? words.slice(1) : words;
  if (OLD_NAME.test(name) || NEW_NAME.test(name)) return { isOldName: OLD_NAME.test(name), flags };
  if (name.startsWith('-')) return { isOldName: false, flags: [name, ...flags] };
  throw userError('unknown-command', {
    problem: `loadgen sglang runs the serving benchmark, and not "${printable(name, 40)}".`,
    fix: 'Give its flags alone, or after bench_serving or benchmark.server_traffic.',
  });
}

/** The tool cuts the replies of its warm-up short. */
function withShortReplies(translation: Translation): Translation {
  const { options } = translation;
  const isShort = Number(options.outputTokens) < WARM_UP_OUTPUT_TOKENS;
  if (isShort || options.ignoreEos === undefined) return translation;
  return { ...translation, options: { ...options, outputTokens: WARM_UP_OUTPUT_TOKENS } };
}

/** Starts every server's profiler, in turn, before `load`. */
function profiled(
  { servers, profiler }: Profiling,
  load: () => Promise<FinishedRun>,
): Promise<FinishedRun> {
  const [first, ...others] = servers;
  if (first === undefined) return load();
  return whileProfiling(first, () => profiled({ servers: others, profiler }, load), profiler);
}

export async function runSglang(words: readonly string[]): Promise<void> {
  const { isOldName, flags } = splitModule(words);
  const line = readCommandLine(flags, SGLANG_FLAGS);
  const goodput = readGoodput(line, ['ttft', 'tpot', 'e2el']);
  const hasCacheReport = line.has('--cache-report');
  const warmUps = line.integerOrDefault('--warmup-requests', 0);
  const translation = await translateSglang(line, terminalNotifier);
  const { options, backend } = translation;
  const file = readResultFile(line, translation, isOldName);
  const flush = readFlush(line, backend, options);
  const profiling = readProfiling(line, options);

  line.unusedNotes().forEach(printNotice);
  if (profiling?.profiler.stopRoute === null && options.preflight !== false) {
    printNotice(
      "Preflight's probes count towards the profiled steps, unless --no-preflight is added.",
    );
  }

  const first = withShortReplies(translation);
  const benchmark = { first, all: () => [translation], resultPaths: [file.path], warmUps };
  await runBenchmark(line, benchmark, async (signal) => {
    await flush?.();
    const load = (): Promise<FinishedRun> => runTranslation(translation, signal);
    const run = await (profiling === null ? load() : profiled(profiling, load));

    const results = sglangResults(await readRequests(run.folder), run, {
      translation,
      goodput,
      hasCacheReport,
      tokenizer: await tokenizerOf(options),
      serverInfo: backend.startsWith('sglang') ? await serverInfo(options) : null,
    });
    presentResults(sglangTable(results), run, line);
    await appendResult(file, results, run.summary);
    printNotice(`SGLang's result is the last line of ${file.path}`);
    await offerReport(run);
  });
}
