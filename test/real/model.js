import { createWriteStream, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { cached } from './setup.js';

export const HUB_ID = 'HuggingFaceTB/SmolLM2-135M-Instruct';

const FILES = [
  'config.json',
  'generation_config.json',
  'special_tokens_map.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'model.safetensors',
];

/** A folder with these files of a model on the hub. */
export function hubFolder(id, files) {
  return cached(id.split('/').at(-1), async (folder) => {
    mkdirSync(folder, { recursive: true });
    const hub = process.env.HF_ENDPOINT || 'https://huggingface.co';
    for (const file of files) {
      const response = await fetch(`${hub}/${id}/resolve/main/${file}`);
      if (!response.ok) throw new Error(`${response.url} answered ${response.status}.`);
      await pipeline(response.body, createWriteStream(join(folder, file)));
    }
  });
}

/** A folder with the weights and tokenizer of a small real model. It serves as `--tokenizer`. */
export function modelFolder() {
  return hubFolder(HUB_ID, FILES);
}
