import { existsSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import type { RunOptions } from '../options/parse.js';
import { Copier, describeFile, type FileEntry, readChunk, type WriteChunk } from './file-copy.js';
import { copyName, moveFiles, namedFiles } from './inputs.js';
import { clusterError } from './protocol.js';

/** The chat template, which sizes prompts, lies in one of these. */
const BESIDE_TOKENIZER = ['tokenizer_config.json', 'chat_template.jinja'];

/** The file that a setting stands for, and then any that must lie beside it. */
async function localFiles(typed: string, setting: string): Promise<string[]> {
  if (setting !== 'tokenizer') return [resolve(typed)];
  // A hub id is fetched here, where the user's token and cache are. Many clusters have no way out.
  const { readTokenizerFiles } = await import('../workload/tokenizer/files.js');
  const { path } = await readTokenizerFiles(typed);
  const beside = BESIDE_TOKENIZER.map((name) => join(dirname(path), name));
  return [path, ...beside.filter((file) => existsSync(file))];
}

/** The files of the user's machine that runs need. Each is uploaded once, however many use it. */
export class InputUploader {
  /** The name of each copy, by what the user typed. */
  private readonly names = new Map<string, string>();
  private waiting: { path: string; file: FileEntry }[] = [];

  /** `stays` picks the files that are already in the cluster. */
  async add(
    options: RunOptions,
    stays: (typed: string, setting: string) => boolean,
  ): Promise<void> {
    for (const { typed, setting } of namedFiles(options)) {
      if (stays(typed, setting) || this.names.has(typed)) continue;
      const folder = String(this.names.size);
      for (const path of await localFiles(typed, setting)) {
        const file = await describeFile(path, copyName(folder, path));
        this.waiting.push({ path, file });
        if (!this.names.has(typed)) this.names.set(typed, file.name);
      }
    }
  }

  get waitingBytes(): number {
    return this.waiting.reduce((sum, { file }) => sum + file.size, 0);
  }

  async send(write: WriteChunk): Promise<void> {
    for (const { path, file } of this.waiting) {
      const copier = new Copier((_, offset) => readChunk(path, file, offset), write);
      if (await copier.copy([file])) continue;
      throw clusterError('file-changed', { problem: `${path} changed while it was uploaded.` });
    }
    this.waiting = [];
  }

  /** The options with the copies' paths. `otherwise` places a file that was not uploaded. */
  relocate(
    options: RunOptions,
    uploadsFolder: string,
    otherwise: (typed: string, setting: string) => string,
  ): RunOptions {
    return moveFiles(options, (typed, setting) => {
      const name = this.names.get(typed);
      return name === undefined ? otherwise(typed, setting) : posix.join(uploadsFolder, name);
    });
  }

  /** A message from the cluster, with the files named as the user named them. */
  inUsersWords(text: string, uploadsFolder: string): string {
    let words = text;
    for (const [typed, name] of this.names) {
      words = words.replaceAll(posix.join(uploadsFolder, name), () => typed);
    }
    return words;
  }
}
