/** Settings that the tools interpret in the same way. */

import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { printable } from '../io/text.js';
import { badValue, readChoice, readNonNegative } from '../io/values.js';
import type { RunOptions } from '../options/parse.js';
import { resolveTokenizer } from '../workload/tokenizer/reference.js';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.js';
import type { CommandLine } from './command-line.js';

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
    `No tokenizer was found for the model's name.${reason} Prompt lengths are estimated, and results use the server's token counts. Add --tokenizer for exact lengths.`,
  );
  return undefined;
}

/** Reads `--goodput NAME:LIMIT ...`. Null if the flag is absent. */
export function readGoodput<Name extends string>(
  line: CommandLine,
  names: readonly Name[],
): ReadonlyMap<Name, number> | null {
  const flag = line.typedName('--goodput');
  const limits = line.all('--goodput').map((pair) => {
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
