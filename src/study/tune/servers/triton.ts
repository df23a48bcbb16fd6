/** A running Triton, whose model is loaded again with each setting. */
import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type JsonObject, tryParseJson } from '../../../core/json.js';
import { looksSecret, secretsInText } from '../../../core/secret-names.js';
import { REDACTED, redactorOf } from '../../../core/secrets.js';
import { endpointUrl } from '../../../core/url.js';
import { unreadableFile } from '../../../io/read-file.js';
import { readSettingsFile } from '../../../io/settings-file.js';
import type { RunOptions } from '../../../options/parse.js';
import { readTarget } from '../../../options/target.js';
import { damagedFile } from '../../../results/store/json-file.js';
import { digestOf } from '../../identity.js';
import type { TritonSection } from '../server-section.js';
import type { Space } from '../space.js';
import { badTuneFile } from '../tune-file.js';
import { OWNER_ONLY } from './program.js';
import type { TunedServer } from './server.js';
import { configText, ENGINE_PREFIX, tunedConfig, tunedEngine } from './triton-config.js';
import { type TritonAccess, TritonRepository } from './triton-repository.js';

const MAX_MODEL_BYTES = 16 * 1024 * 1024;
const ENGINE_FILE = /^\d+\/model\.json$/;

/** A local copy of a model's folder. Triton's API can replace these files, but not read them. */
interface ModelFiles {
  /** Base64, by path within the model's folder. */
  readonly contents: Readonly<Record<string, string>>;
  /** The `model.json` of the highest version. */
  readonly enginePath: string;
  readonly engine: JsonObject;
}

async function readModelFiles(folder: string): Promise<ModelFiles> {
  const paths = await readdir(folder, { recursive: true }).catch((error: unknown) => {
    throw unreadableFile(folder, 'model folder', error);
  });
  const contents = new Map<string, string>();
  let bytes = 0;
  const isSent = (path: string): boolean =>
    path !== 'config.pbtxt' && !path.includes('__pycache__');
  for (const path of paths.filter(isSent).sort()) {
    const file = await stat(join(folder, path));
    bytes += file.size;
    if (bytes > MAX_MODEL_BYTES) {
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
  throw damagedFile(path, "it does not hold the model's original config");
}

function engineText({ engine }: ModelFiles, setting: JsonObject, redactsSecrets = false): string {
  const redact = (name: string, value: unknown): unknown => {
    if (!redactsSecrets || typeof value !== 'string') return value;
    return looksSecret(name) ? REDACTED : redactorOf(secretsInText(value))(value);
  };
  return `${JSON.stringify(tunedEngine(engine, setting), redact, 2)}\n`;
}

function fileParameters(files: ModelFiles, setting: JsonObject): JsonObject {
  const engine = Buffer.from(engineText(files, setting)).toString('base64');
  const contents = Object.entries({ ...files.contents, [files.enginePath]: engine });
  return Object.fromEntries(contents.map(([path, content]) => [`file:${path}`, content]));
}

/** Prefers the repository's own files if they give the original config, so no override remains. */
async function restore(repository: TritonRepository, original: JsonObject): Promise<void> {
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
        const config = await new TritonRepository(access, log).config();
        const text = JSON.stringify(config, null, 2);
        await writeFile(join(folder, 'config.json'), text, { mode: OWNER_ONLY, flush: true });
      },
      restore: async (folder, log) =>
        restore(new TritonRepository(access, log), await readOriginal(folder)),
    },
    async apply(setting, backupFolder, log, signal) {
      const config = JSON.stringify(tunedConfig(await readOriginal(backupFolder), setting));
      const parameters = { config, ...(files && fileParameters(files, setting)) };
      await new TritonRepository(access, log, signal).reload(parameters);
      return {};
    },
    async files(setting, backupFolder) {
      const config = tunedConfig(await readOriginal(backupFolder), setting);
      return {
        'config.pbtxt': configText(config),
        ...(files && { [files.enginePath]: engineText(files, setting, true) }),
      };
    },
  };
}
