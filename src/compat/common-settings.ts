/** Settings that the tools interpret in the same way. */

import { existsSync } from 'node:fs';
import { UserError, userError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { type JsonObject, tryParseJson } from '../core/json.js';
import type { Distribution } from '../core/workload.js';
import { printable } from '../io/text.js';
import { badValue, readChoice, readJsonObject, readNonNegative } from '../io/values.js';
import type { RunOptions } from '../options/parse.js';
import { meanOf } from '../workload/distribution.js';
import { resolveTokenizer } from '../workload/tokenizer/reference.js';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.js';
import type { CommandLine } from './command-line.js';

/** Removes both fields, since preflight tries the second when the first has no effect. */
export const NO_LIMIT = { max_tokens: null, max_completion_tokens: null };

export function normalLength(mean: number, deviation: number | undefined): number | string {
  return deviation ? `normal:${mean}:${deviation}` : mean;
}

/** A range ratio r: from 1 - r to 1 + r times the length, or else from r to 1 times. */
export function uniformLength(
  length: number,
  ratio: number,
  isSymmetric: boolean,
): number | string {
  const min = Math.max(1, Math.floor(length * (isSymmetric ? 1 - ratio : ratio)));
  const max = isSymmetric ? Math.ceil(length * (1 + ratio)) : length;
  return min === max ? min : `uniform:${min}:${max}`;
}

/** A page that is given as a host alone is at `/metrics`. */
export function metricsPage(page: string): string {
  return /^(\w+:\/\/)?[^/?]+\/?$/.test(page) ? page.replace(/\/?$/, '/metrics') : page;
}

export async function tokenizerOf({ tokenizer }: RunOptions): Promise<Tokenizer | null> {
  if (tokenizer === undefined) return null;
  const { loadTokenizer } = await import('../workload/tokenizer/tokenizer.js');
  return loadTokenizer(resolveTokenizer(tokenizer));
}

/**
 * The tools use the model's name as the default tokenizer, and fail if it does not exist. A served
 * name is often not a hub id, so loadgen continues with the server's token counts.
 */
export async function tokenizerOfModel(
  model: string | undefined,
  notifier: Notifier,
  subject = "the model's name",
): Promise<string | undefined> {
  let reason = '';
  if (model !== undefined && (model.includes('/') || existsSync(model))) {
    try {
      await tokenizerOf({ tokenizer: model });
      return model;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      reason = ` ${printable(error.problem)}`;
    }
  }
  notifier.note(
    `No tokenizer was found for ${subject}.${reason} Prompt lengths are estimated, and results use the server's token counts. Add --tokenizer for exact lengths.`,
  );
  return undefined;
}

/** Reads `--tokenizer` and `--tokenizer-revision`. */
export async function readTokenizer(
  line: CommandLine,
  model: string | undefined,
  notifier: Notifier,
): Promise<string | undefined> {
  const tokenizer = line.text('--tokenizer');
  if (tokenizer === undefined) return tokenizerOfModel(model, notifier);
  const revision = existsSync(tokenizer) ? undefined : line.text('--tokenizer-revision');
  return revision === undefined ? tokenizer : `${tokenizer}@${revision}`;
}

/** Reads `--goodput NAME:LIMIT ...`. Null if the flag is absent. */
export function readGoodput<Name extends string>(
  line: CommandLine,
  names: readonly Name[],
): ReadonlyMap<Name, number> | null {
  const flag = line.typedName('--goodput');
  const pairs = line.all('--goodput').flatMap((value) => value.trim().split(/\s+/));
  const limits = pairs.map((pair) => {
    const [name, limit, ...rest] = pair.split(':');
    if (limit === undefined || rest.length > 0) {
      throw badValue(flag, pair, `pairs such as ${names[0]}:200`);
    }
    return [readChoice(flag, name, names), readNonNegative(flag, limit)] as const;
  });
  return limits.length === 0 ? null : new Map(limits);
}

/** Only OpenAI chat and completion bodies differ from tool to tool. */
export function hasBodyStyle(backend: string): boolean {
  return backend === 'openai-chat' || backend === 'openai-completions';
}

function parseValue(text: string): unknown {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return tryParseJson(text) ?? text;
}

/** One value of `--extra-inputs`, as body fields. */
export function readExtraInput(typed: string): [string, unknown][] {
  if (typed.trimStart().startsWith('{')) {
    return Object.entries(readJsonObject('--extra-inputs', typed));
  }
  const [name, value] = typed.split(/:(.*)/s);
  if (name && value) return [[name, parseValue(value)]];
  throw userError('bad-value', {
    problem: '--extra-inputs needs a name, a colon and a value, or a JSON object.',
    fix: 'Write it as --extra-inputs max_tokens:100',
  });
}

/** A length, as an `input_config` records it. */
export function meanAndStddev(distribution: Distribution | null | undefined): JsonObject {
  if (!distribution) return { mean: null, stddev: 0 };
  const stddev = 'deviation' in distribution ? distribution.deviation : 0;
  return { mean: meanOf(distribution), stddev };
}
