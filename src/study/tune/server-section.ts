/** The `server` part of a tune file: how settings are applied. */
import { basename, dirname, resolve } from 'node:path';
import type { JsonObject } from '../../core/json.js';
import { ifGiven, readText, readTimerMs } from '../../io/values.js';
import { badTuneFile, readFields, readMapping } from './fields.js';
import { placeholdersIn } from './placeholders.js';

export type Words = readonly string[];

interface Shared {
  /** How long a server may take to come up, and a command to end. */
  readonly startMs: number;
  /** Where commands run: the tune file's folder. */
  readonly folder: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface StartSection extends Shared {
  readonly kind: 'start';
  readonly start: Words;
}

export interface CommandsSection extends Shared {
  readonly kind: 'commands';
  readonly save: Words | null;
  readonly apply: readonly Words[];
  readonly restore: readonly Words[];
}

export interface TritonSection extends Shared {
  readonly kind: 'triton';
  /** Null to take those of the run. */
  readonly url: string | null;
  readonly model: string | null;
  readonly modelFolder: string | null;
}

export type ServerSection = StartSection | CommandsSection | TritonSection;

const FIELDS = ['triton', 'start', 'apply', 'restore', 'save', 'env', 'start-timeout'];
const SHELL = /^(ba|da|z|k|a|c|tc|fi)?sh$/;

/** Inside a script a value would be read as code. */
function refuseScriptValues(name: string, words: Words): void {
  const shell = words.findIndex((word) => SHELL.test(basename(word)));
  const flag = words.findIndex(
    (word, at) => shell !== -1 && at > shell && /^-[a-z]*c[a-z]*$/.test(word),
  );
  if (flag === -1 || placeholdersIn(words[flag + 1]).length === 0) return;
  throw badTuneFile(
    `${name} puts a value inside a shell's script.`,
    'Set it under server.env, such as BATCH: "{batch}", and write "$BATCH" in the script.',
  );
}

function readWord(name: string, word: unknown): string {
  if (typeof word !== 'object') return String(word);
  throw badTuneFile(
    `${name} has an item that is not a word.`,
    'Put quotes around a placeholder: "{name}".',
  );
}

function readWords(name: string, given: unknown): Words {
  if (!Array.isArray(given) || given.length === 0) {
    throw badTuneFile(
      `${name} needs a list of words, since no shell reads it.`,
      'Write it as [program, --flag, "{name}"].',
    );
  }
  const words = given.map((word) => readWord(name, word));
  refuseScriptValues(name, words);
  return words;
}

function readCommands(name: string, given: unknown): Words[] {
  const isSeveral = Array.isArray(given) && Array.isArray(given[0]);
  return (isSeveral ? given : [given]).map((words) => readWords(name, words));
}

function readTriton(given: unknown, shared: Shared): TritonSection {
  const fields = readFields('server.triton', given === true ? {} : given, [
    'url',
    'model',
    'model-folder',
  ]);
  const modelFolder = ifGiven('server.triton.model-folder', fields['model-folder'], readText);
  return {
    ...shared,
    kind: 'triton',
    url: ifGiven('server.triton.url', fields.url, readText),
    model: ifGiven('server.triton.model', fields.model, readText),
    modelFolder: modelFolder && resolve(shared.folder, modelFolder),
  };
}

function checkOneWay(fields: JsonObject): void {
  const ways = [fields.triton, fields.start, fields.apply ?? fields.restore ?? fields.save];
  if (ways.filter((way) => way !== undefined).length !== 1 || (fields.triton && fields.env)) {
    throw badTuneFile(
      'server needs exactly one way to apply settings.',
      'Give "triton: {}", or start, or apply with restore.',
    );
  }
}

export function readServerSection(given: unknown, path: string): ServerSection {
  const fields = readFields('server', given, FIELDS);
  checkOneWay(fields);
  const variables = Object.entries(readMapping('server.env', fields.env ?? {}));
  const shared: Shared = {
    startMs: readTimerMs('server.start-timeout', fields['start-timeout'] ?? '10m'),
    folder: resolve(dirname(path)),
    env: Object.fromEntries(
      variables.map(([name, value]) => [name, readWord('server.env', value)]),
    ),
  };
  if (fields.triton !== undefined) return readTriton(fields.triton, shared);
  if (fields.start !== undefined)
    return { ...shared, kind: 'start', start: readWords('server.start', fields.start) };
  return {
    ...shared,
    kind: 'commands',
    save: ifGiven('server.save', fields.save, readWords),
    apply: readCommands('server.apply', fields.apply),
    restore: readCommands('server.restore', fields.restore),
  };
}

/** The words through which a setting can reach the server. */
export function applyingWords(server: ServerSection): Words {
  if (server.kind === 'triton') return [];
  return [
    ...(server.kind === 'start' ? server.start : server.apply.flat()),
    ...Object.values(server.env),
  ];
}
