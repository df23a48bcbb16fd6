import { existsSync } from 'node:fs';
import { UserError } from '../core/errors.js';
import type { Notifier } from '../core/finding.js';
import { printable } from '../io/text.js';
import { resolveTokenizer } from '../workload/tokenizer/reference.js';

/**
 * Both tools take the model's name for the tokenizer's, and stop if there is no such tokenizer.
 * A served name often is no hub id, so the run then goes on with the server's counts.
 */
export async function tokenizerOfModel(
  model: string | undefined,
  notifier: Notifier,
): Promise<string | undefined> {
  let reason = '';
  if (model !== undefined && (model.includes('/') || existsSync(model))) {
    try {
      const { loadTokenizer } = await import('../workload/tokenizer/tokenizer.js');
      await loadTokenizer(resolveTokenizer(model));
      return model;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      reason = ` ${printable(error.problem)}`;
    }
  }
  notifier.note(
    `The model's name leads to no tokenizer.${reason} Prompts are sized by estimate, and results have the server's counts. Add --tokenizer for exact lengths.`,
  );
  return undefined;
}
