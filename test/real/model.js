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

/** A folder with the weights and tokenizer of a small real model. It serves as `--tokenizer`. */
export function modelFolder() {
  return cached('SmolLM2-135M-Instruct', async (folder) => {
    mkdirSync(folder, { recursive: true });
    const hub = process.env.HF_ENDPOINT || 'https://huggingface.co';
    for (const file of FILES) {
      const response = await fetch(`${hub}/${HUB_ID}/resolve/main/${file}`);
      if (!response.ok) throw new Error(`${response.url} answered ${response.status}.`);
      await pipeline(response.body, createWriteStream(join(folder, file)));
    }
  });
}
