/** A running Triton, whose model is loaded again with each setting. */

import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type JsonObject, tryParseJson } from '../../../core/json.js';
import { looksSecret, REDACTED } from '../../../core/secrets.js';
import { endpointUrl } from '../../../core/url.js';
import type { RunOptions } from '../../../options/parse.js';
import { readTarget } from '../../../options/target.js';
import { damagedFile } from '../../../results/store/json-file.js';
import { digestOf } from '../../identity.js';
import { badTuneFile } from '../fields.js';
import type { TritonSection } from '../server-section.js';
import type { Space } from '../space.js';
import { type ModelFiles, readModelFiles } from './model-files.js';
import { OWNER_ONLY } from './program.js';
import type { TunedServer } from './server.js';
import { configText, ENGINE_PREFIX, tunedConfig, tunedEngine } from './triton-config.js';
import { Repository, type TritonAccess } from './triton-repository.js';

function accessFor(section: TritonSection, run: RunOptions): TritonAccess {
  const load = readTarget(run).target;
  if (section.url === null && load.backend === 'triton-grpc') {
    throw badTuneFile(
      "Models are loaded through Triton's HTTP port.",
      'Give it as server.triton.url.',
    );
  }
  const { target, secrets } = readTarget({ ...run, url: section.url ?? run.url });
  const [endpoint, ...others] = target.endpoints;
  const model = section.model ?? (load.models.length === 1 ? load.models[0]?.name : undefined);
  if (endpoint === undefined || others.length > 0 || model === undefined) {
    throw badTuneFile('Tuning Triton needs one URL and one model.', 'Give run.url and run.model.');
  }
  return { target, secrets, endpoint, model, timeoutMs: section.startMs };
}

async function modelFilesFor(section: TritonSection, space: Space): Promise<ModelFiles | null> {
  if (!space.some(({ name }) => name.startsWith(ENGINE_PREFIX))) return null;
  if (section.modelFolder !== null) return readModelFiles(section.modelFolder);
  throw badTuneFile(
    "Triton's API cannot read model.json, so a copy is needed to change it.",
    "Give a copy of the model's folder as server.triton.model-folder.",
  );
}

async function readOriginal(folder: string): Promise<JsonObject> {
  const path = join(folder, 'config.json');
  const config = tryParseJson(await readFile(path, 'utf8').catch(() => ''));
  if (isJsonObject(config)) return config;
  throw damagedFile(path, "it does not hold the model's first config");
}

function engineText({ engine }: ModelFiles, setting: JsonObject, hidesKeys = false): string {
  const hide = (name: string, value: unknown): unknown =>
    hidesKeys && looksSecret(name) && typeof value === 'string' ? REDACTED : value;
  return `${JSON.stringify(tunedEngine(engine, setting), hide, 2)}\n`;
}

function fileParameters(files: ModelFiles, setting: JsonObject): JsonObject {
  const contents = {
    ...files.contents,
    [files.enginePath]: Buffer.from(engineText(files, setting)).toString('base64'),
  };
  return Object.fromEntries(
    Object.entries(contents).map(([path, content]) => [`file:${path}`, content]),
  );
}

/** From the repository's own files if they give the first config, so that no override lingers. */
async function restore(repository: Repository, original: JsonObject): Promise<void> {
  const loaded = await repository.reload({}).then(
    () => repository.config(),
    () => null,
  );
  if (!isDeepStrictEqual(loaded, original))
    await repository.reload({ config: JSON.stringify(original) });
}

export async function tritonServer(
  section: TritonSection,
  run: RunOptions,
  space: Space,
): Promise<TunedServer> {
  const access = accessFor(section, run);
  const files = await modelFilesFor(section, space);
  return {
    secrets: [],
    original: {
      key: digestOf([endpointUrl(access.endpoint), access.model]),
      async save(folder, log) {
        const config = await new Repository(access, log).config();
        await writeFile(join(folder, 'config.json'), JSON.stringify(config, null, 2), {
          mode: OWNER_ONLY,
          flush: true,
        });
      },
      restore: async (folder, log) =>
        restore(new Repository(access, log), await readOriginal(folder)),
    },
    async apply(setting, original, log, signal) {
      const config = JSON.stringify(tunedConfig(await readOriginal(original), setting));
      await new Repository(access, log, signal).reload({
        config,
        ...(files && fileParameters(files, setting)),
      });
      return {};
    },
    async files(setting, original) {
      const config = tunedConfig(await readOriginal(original), setting);
      return {
        'config.pbtxt': configText(config),
        ...(files && { [files.enginePath]: engineText(files, setting, true) }),
      };
    },
  };
}
