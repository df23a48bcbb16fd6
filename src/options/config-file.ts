import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { Flag } from '../io/flags.js';
import { readSettingsFile } from '../io/settings-file.js';
import { printable } from '../io/text.js';
import { readSwitch } from '../io/values.js';
import { checkFormat } from '../results/store/json-file.js';
import { flagName, optionKey, takesValue, unknownSetting } from './table.js';

const CONFIG_FORMAT = 1;
const PATH_KEYS = ['dataset', 'tokenizer', 'backend', 'caFile'];

/** `max-concurrency`, `max_concurrency`, `maxConcurrency` and `--max-concurrency` are one name. */
function folded(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, '');
}

/** A file that lies beside the settings is meant, wherever the command is run from. */
function besideFile(key: string, value: unknown, folder: string): unknown {
  if (key === 'workloads') {
    const located = (entry: unknown): unknown =>
      isJsonObject(entry) && 'dataset' in entry
        ? { ...entry, dataset: besideFile('dataset', entry.dataset, folder) }
        : entry;
    if (Array.isArray(value)) return value.map(located);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, entry]) => [name, located(entry)]));
  }
  if (!PATH_KEYS.includes(key) || typeof value !== 'string' || value === '') return value;
  const isBuiltIn = key === 'backend' && !/[./]/.test(value);
  return !isBuiltIn && existsSync(resolve(folder, value)) ? resolve(folder, value) : value;
}

/** Turns a file's settings, under any spelling of the flags' names, into options. */
export function settingsToOptions(
  settings: JsonObject,
  flags: readonly Flag[],
  path: string,
): JsonObject {
  const options = new Map<string, unknown>();
  const where = ` in ${printable(path)}`;
  for (const [name, value] of Object.entries(settings)) {
    const flag =
      flags.find((candidate) => folded(optionKey(candidate)) === folded(name)) ??
      flags.find((candidate) => folded(flagName(candidate)) === folded(name));
    if (flag === undefined) throw unknownSetting(name, flags.map(flagName), where);

    const key = optionKey(flag);
    if (options.has(key) || (value === null && takesValue(flag))) {
      const fault = value === null ? 'has no value' : 'is set twice';
      throw userError('bad-settings-file', {
        problem: `"${name}" ${fault}${where}.`,
        fix: 'Mend or remove it.',
      });
    }
    const isNegated = folded(key) !== folded(name);
    options.set(
      key,
      takesValue(flag)
        ? besideFile(key, value, dirname(path))
        : readSwitch(name + where, value) !== isNegated,
    );
  }
  return Object.fromEntries(options);
}

export async function readConfigFile(path: string, flags: readonly Flag[]): Promise<JsonObject> {
  const content = await readSettingsFile(path, 'config file');
  if (!isJsonObject(content)) {
    throw userError('bad-settings-file', {
      problem: `The config file ${printable(path)} holds no settings.`,
      fix: 'Write one flag a line, such as "rate: 200", with a space after the colon.',
    });
  }
  const { format = CONFIG_FORMAT, ...settings } = content;
  checkFormat(path, { format: Number(format) || format }, CONFIG_FORMAT);
  return settingsToOptions(settings, flags, path);
}
