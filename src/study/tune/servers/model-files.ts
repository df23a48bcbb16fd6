/** A local copy of a Triton model's folder. The API can replace a model's files, but not read them. */
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isJsonObject, type JsonObject } from '../../../core/json.js';
import { unreadableFile } from '../../../io/read-file.js';
import { readSettingsFile } from '../../../io/settings-file.js';
import { badTuneFile } from '../fields.js';

const MOST_BYTES = 16 * 1024 * 1024;
const ENGINE_FILE = /^\d+\/model\.json$/;

export interface ModelFiles {
  /** Base64, by path within the model's folder. */
  readonly contents: Readonly<Record<string, string>>;
  /** That of the highest version. */
  readonly enginePath: string;
  readonly engine: JsonObject;
}

export async function readModelFiles(folder: string): Promise<ModelFiles> {
  const paths = await readdir(folder, { recursive: true }).catch((error: unknown) => {
    throw unreadableFile(folder, 'model folder', error);
  });
  const contents = new Map<string, string>();
  let bytes = 0;
  for (const path of paths
    .filter((name) => name !== 'config.pbtxt' && !name.includes('__pycache__'))
    .sort()) {
    const file = await stat(join(folder, path));
    bytes += file.size;
    if (bytes > MOST_BYTES) {
      throw badTuneFile(
        `${folder} holds over 16 MiB, and is sent to Triton for each setting.`,
        'Keep the weights elsewhere, and name them in model.json.',
      );
    }
    if (file.isFile()) contents.set(path, await readFile(join(folder, path), 'base64'));
  }

  const enginePath = [...contents.keys()]
    .filter((path) => ENGINE_FILE.test(path))
    .sort((one, other) => Number.parseInt(other, 10) - Number.parseInt(one, 10))[0];
  const engine = enginePath && (await readSettingsFile(join(folder, enginePath), 'engine file'));
  if (enginePath && isJsonObject(engine))
    return { contents: Object.fromEntries(contents), enginePath, engine };
  throw badTuneFile(
    `${folder} has no 1/model.json with settings in it.`,
    "Give a copy of the model's folder in Triton's repository.",
  );
}
