import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isBackendName } from '../backends/catalog.js';
import { userError } from '../core/errors.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import {
  type Flag,
  findFlag,
  flagName,
  foldKey,
  optionKey,
  takesText,
  takesValue,
} from '../io/flags.js';
import { readSettings } from '../io/settings-file.js';
import { printable } from '../io/text.js';
import { readSwitch } from '../io/values.js';
import { checkFormat } from '../results/store/json-file.js';
import { ENTRY_FLAGS } from './mix-entries.js';
import { RUN_TABLE, unknownSetting } from './parse.js';

const CONFIG_FORMAT = 1;

/** The options with each file's path changed, in a mix too. A tokenizer's hub id counts as a path. */
export function mapPaths<Options extends JsonObject>(
  options: Options,
  map: (typed: string, key: string) => string,
): Options {
  const inEntry = (entry: unknown): unknown => (isJsonObject(entry) ? mapPaths(entry, map) : entry);
  const mapped = (key: string, value: unknown): unknown => {
    if (key === 'workloads' && Array.isArray(value)) return value.map(inEntry);
    if (key === 'workloads' && isJsonObject(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, entry]) => [name, inEntry(entry)]),
      );
    }
    const isPath = RUN_TABLE[key]?.path && typeof value === 'string' && value !== '';
    return isPath && !(key === 'backend' && isBackendName(value)) ? map(value, key) : value;
  };
  return Object.fromEntries(
    Object.entries(options).map(([key, value]) => [key, mapped(key, value)]),
  ) as Options;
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
    const found = findFlag(flags, name);
    if (found === null) throw unknownSetting(name, flags.map(flagName), where);

    const { flag, isNegated } = found;
    const key = optionKey(flag);
    if (options.has(key) || (value === null && takesValue(flag))) {
      const fault = value === null ? 'has no value' : 'is set twice';
      throw userError('bad-settings-file', {
        problem: `"${name}" ${fault}${where}.`,
        fix: 'Correct or remove it.',
      });
    }
    options.set(key, takesValue(flag) ? value : readSwitch(name + where, value) !== isNegated);
  }
  // A relative path is looked up in the config file's folder first, then in the working folder.
  return mapPaths(Object.fromEntries(options), (typed) => {
    const beside = resolve(dirname(path), typed);
    return existsSync(beside) ? beside : typed;
  });
}

/** Whether a file's value under these keys belongs to a flag that takes text. */
export function isTextSetting(
  [name = '', ...below]: readonly string[],
  flags: readonly Flag[],
): boolean {
  if (foldKey(name) === 'workloads') return isTextSetting(below.slice(1), ENTRY_FLAGS);
  if (foldKey(name) === 'vary')
    return isTextSetting(
      below.filter((key) => !/^\d+$/.test(key)),
      flags,
    );
  const found = findFlag(flags, name);
  return found !== null && takesText(found.flag);
}

export async function readConfigFile(path: string, flags: readonly Flag[]): Promise<JsonObject> {
  const file = await readSettings(path, 'config file');
  const content = file.asTyped((keys) => isTextSetting(keys, flags));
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
