import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const ONE_TOKEN_WORDS = ['the', 'server', 'reads', 'every', 'word', 'of', 'this', 'request'];

/**
 * A JSONL file of ready-made prompts. Peers make synthetic ones with a tokenizer, at a cost that
 * would swamp their CPU per event and, in some, delay their timing.
 */
export function writePrompts({ folder, load }, rows) {
  const wordAt = (_, index) => ONE_TOKEN_WORDS[index % ONE_TOKEN_WORDS.length];
  const prompt = Array.from({ length: load.inputTokens }, wordAt).join(' ');
  const line = `${JSON.stringify({ prompt, output_tokens_count: load.outputTokens })}\n`;

  const file = join(folder, 'prompts.jsonl');
  writeFileSync(file, line.repeat(rows));
  return file;
}
