import { parse } from 'node:path';
import type { FinishedRun } from '../../run/run.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { offerReport, presentRun } from '../../terminal/present.js';
import { printNotice, terminalNotifier } from '../../terminal/print.js';
import { testFile, writePieces } from '../files.js';
import { printCommand, printTable, runTranslation, warmUp } from '../front-end.js';
import { readLine } from '../own-flags.js';
import { readRequests } from '../requests.js';
import type { TypedLine } from '../typed-line.js';
import { tokenizerOf } from './datasets.js';
import { readDialect, splitProgram, type VllmDialect } from './dialect.js';
import { type VllmChoices, vllmFigures } from './figures.js';
import { VLLM_FLAGS } from './flags.js';
import { type ResultFile, readChoices, readResultFile } from './output.js';
import { resultName, resultPieces, timeStamp } from './result-file.js';
import { whileProfiling } from './side-calls.js';
import { vllmTable } from './table.js';
import { typedBackend } from './target.js';
import { translateVllm, type VllmTranslation } from './translate.js';

interface Job {
  readonly dialect: VllmDialect;
  readonly backend: string;
  readonly translation: VllmTranslation;
  readonly choices: VllmChoices;
  readonly file: ResultFile | null;
  readonly warmUps: number;
  readonly isProfiled: boolean;
  readonly asJson: boolean;
}

async function readJob(line: TypedLine, program: string | null): Promise<Job> {
  const dialect = readDialect(line, program, terminalNotifier);
  const backend = typedBackend(line, dialect);
  return {
    dialect,
    backend: /[/\\]|\.(ya?ml|json|[cm]?js)$/.test(backend) ? parse(backend).name : backend,
    choices: readChoices(line, backend !== 'openai-embeddings'),
    file: readResultFile(line),
    warmUps: line.integer('--num-warmups', 0) ?? 0,
    isProfiled: line.has('--profile'),
    asJson: line.has('--json'),
    translation: await translateVllm(line, dialect, terminalNotifier),
  };
}

async function report(job: Job, run: FinishedRun): Promise<void> {
  const { translation, choices, file } = job;
  const isCurrent = job.dialect === 'current';
  // The older script reports its own count of a prompt, special tokens included.
  const tokenizer = isCurrent ? null : await tokenizerOf(translation.options);
  const figures = vllmFigures(await readRequests(run.folder), run, {
    ...choices,
    isCurrent,
    traffic: translation.traffic,
    specialTokens: tokenizer?.specialTokens ?? null,
  });
  printTable(vllmTable(figures), job.asJson);
  presentRun(run, job.asJson);
  if (file === null) return offerReport(run);

  const heading = {
    ...file,
    date: timeStamp(new Date()),
    backend: job.backend,
    modelId: translation.modelId ?? run.plan.target.models[0]?.name ?? '',
    tokenizerId: translation.options.tokenizer ?? null,
  };
  const path = file.pathOf(resultName(heading, translation.traffic));
  await writePieces(path, resultPieces(heading, figures, run), file.isAppended);
  printNotice(`vLLM's result is in ${path}`);
  await offerReport(run);
}

export async function runVllm(words: readonly string[]): Promise<void> {
  const [program, flags] = splitProgram(words);
  const line = readLine(flags, VLLM_FLAGS);
  const isPrinted = line.has('--print-command');
  const job = await readJob(line, program);
  const { translation } = job;
  line.leftovers().forEach(printNotice);
  if (line.holds('--request-id-prefix')) {
    printNotice('--request-id-prefix: x-request-id is <request>-0, without the prefix.');
  }
  if (isPrinted) return printCommand(translation);

  if (job.file !== null) await testFile(job.file.pathOf('result.json'));
  await withInterrupts(async (signal) => {
    await warmUp(translation, job.warmUps, signal);
    const load = (): Promise<FinishedRun> => runTranslation(translation, signal);
    const { options } = translation;
    await report(
      job,
      await (job.isProfiled ? whileProfiling(options, terminalNotifier, load) : load()),
    );
  });
}
