/** `--junit` and `--markdown`, for every command that has a result to gate on. */
import { resolve } from 'node:path';
import { conflict, EXIT, errorMessage } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { checkWritable, writeChunks } from '../../io/result-file.js';
import { printable } from '../../io/text.js';
import { readText } from '../../io/values.js';
import { type CheckSuite, junitXml } from './junit.js';
import { escaped } from './markdown.js';

export const CI_OPTIONS = {
  junit: {
    usage: '--junit <file>',
    help: 'also write the result as JUnit XML, with a test case for each limit',
    parse: readText,
  },
  markdown: {
    usage: '--markdown <file>',
    help: 'also write the result as Markdown, for a job summary or a comment',
    parse: readText,
  },
} as const satisfies OptionTable;

export const CI_FLAGS = tableFlags(CI_OPTIONS);

export interface CiReport {
  readonly suite: CheckSuite;
  readonly markdown: string;
}

/** How a command's result is shown in CI. */
export interface CiSource<Result> {
  /** Such as `loadgen capacity`. */
  readonly name: string;
  /** The run's or the study's folder, as it was given. */
  readonly out?: string;
  reportsOf(result: Result): readonly CiReport[];
}

function errorReport(name: string, error: unknown): CiReport {
  const detail = printable(errorMessage(error), 2000);
  const checks = [{ name: 'gate', outcome: 'inconclusive', detail }] as const;
  return {
    suite: { name, exitCode: EXIT.failed, checks, durationS: null, output: detail },
    markdown: `## ${name}\n\n**ERROR. There is no result.**\n\n${escaped(detail)}`,
  };
}

async function writeReports(given: JsonObject, reports: readonly CiReport[]): Promise<void> {
  const { junit, markdown } = parseOptions(CI_OPTIONS, given);
  const suites = reports.map(({ suite }) => suite);
  const pages = reports.map((report) => report.markdown);
  if (junit !== null) await writeChunks(junit, [junitXml(suites), '\n']);
  if (markdown !== null) await writeChunks(markdown, [pages.join('\n\n'), '\n']);
}

function pathsIn(given: JsonObject): string[] {
  return Object.values(parseOptions(CI_OPTIONS, given)).filter((path) => path !== null);
}

/**
 * Checks the paths, and then does the work. Work that throws is written as an error, so that CI
 * never shows the file of an earlier, passing command.
 */
export async function withCiErrors<Result>(
  { name, out }: Omit<CiSource<unknown>, 'reportsOf'>,
  given: JsonObject,
  work: () => Promise<Result>,
): Promise<Result> {
  const paths = pathsIn(given);
  const everyPath = typeof out === 'string' ? [...paths, out] : paths;
  if (new Set(everyPath.map((path) => resolve(path))).size < everyPath.length) {
    throw conflict('Two of --junit, --markdown and --out name one path.', 'Give each its own.');
  }
  for (const path of paths) await checkWritable(path);

  try {
    return await work();
  } catch (error) {
    // The first error is the one to report.
    await writeReports(given, [errorReport(name, error)]).catch(() => {});
    throw error;
  }
}

/** Does the work, and writes its result or its error to the files that `given` names. */
export async function withCiFiles<Result>(
  source: CiSource<NoInfer<Result>>,
  given: JsonObject,
  work: () => Promise<Result>,
): Promise<Result> {
  const result = await withCiErrors(source, given, work);
  if (pathsIn(given).length > 0) await writeReports(given, source.reportsOf(result));
  return result;
}
