/** The `server` section of a tune file, which says how settings are applied. */
import { basename, dirname, resolve } from 'node:path';
import * as v from 'valibot';
import { foldKey } from '../../io/flags.js';
import { fields, mappingOf, scalar } from '../../io/validate.js';
import { ifGiven, readText, readTimerMs } from '../../io/values.js';
import { placeholdersIn } from './placeholders.js';

/** A program and its arguments. */
export type Argv = readonly string[];

/** Field names and order matter: a digest of the section is part of a stored study's identity. */
interface CommonSection {
  /** The timeout for a server to become ready, and for a command to exit. */
  readonly startMs: number;
  /** The working directory of commands: the tune file's folder. */
  readonly folder: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface StartSection extends CommonSection {
  readonly kind: 'start';
  readonly start: Argv;
}

export interface CommandsSection extends CommonSection {
  readonly kind: 'commands';
  readonly save: Argv | null;
  readonly apply: readonly Argv[];
  readonly restore: readonly Argv[];
}

export interface TritonSection extends CommonSection {
  readonly kind: 'triton';
  /** Null to use the run's URL or model. */
  readonly url: string | null;
  readonly model: string | null;
  readonly modelFolder: string | null;
}

export type ServerSection = StartSection | CommandsSection | TritonSection;

const SHELL = /^(ba|da|z|k|a|c|tc|fi)?sh$/;
const NOT_A_LIST =
  'needs a list of words, since no shell reads it\nWrite it as [program, --flag, "{name}"].';

/** A value substituted into the script of `sh -c` would be run as code. */
function hasPlaceholderInScript(argv: Argv): boolean {
  const shell = argv.findIndex((arg) => SHELL.test(basename(arg)));
  const flag = argv.findIndex((arg, index) => index > shell && /^-[a-z]*c[a-z]*$/.test(arg));
  return shell !== -1 && flag !== -1 && placeholdersIn(argv[flag + 1]).length > 0;
}

const WORD = v.pipe(
  scalar('holds something other than text or a number\nPut quotes around a placeholder: "{name}".'),
  v.transform(String),
);

const ARGV = v.pipe(
  v.array(WORD, NOT_A_LIST),
  v.nonEmpty(NOT_A_LIST),
  v.check(
    (argv) => !hasPlaceholderInScript(argv),
    `puts a value inside a shell's script\nSet it under server.env, such as BATCH: "{batch}", and write "$BATCH" in the script.`,
  ),
);

/** One command, or a list of them. */
const COMMANDS = v.pipe(
  v.unknown(),
  v.transform((given) => (Array.isArray(given) && Array.isArray(given[0]) ? given : [given])),
  v.array(ARGV),
);

/** A value that a flag's parser reads later, so that it has the flag's syntax and error code. */
export const UNPARSED = v.optional(v.unknown());

const TRITON = v.pipe(
  v.unknown(),
  v.transform((given) => (given === true ? {} : given)),
  fields({ url: UNPARSED, model: UNPARSED, 'model-folder': UNPARSED }, foldKey),
);

export const SERVER = v.pipe(
  fields(
    {
      triton: v.optional(TRITON),
      start: v.optional(ARGV),
      apply: v.optional(COMMANDS),
      restore: v.optional(COMMANDS),
      save: v.optional(ARGV),
      env: v.optional(mappingOf(v.string(), WORD)),
      'start-timeout': v.optional(v.unknown(), '10m'),
    },
    foldKey,
  ),
  v.check(
    ({ triton, start, apply, restore, save, env }) =>
      [triton, start, apply ?? restore ?? save].filter(Boolean).length === 1 && !(triton && env),
    'needs exactly one way to apply settings\nGive "triton: {}", or start, or apply with restore.',
  ),
  v.check(
    ({ triton, start, apply, restore }) => Boolean(triton || start || (apply && restore)),
    'needs both apply and restore\nWrite each as [program, --flag, "{name}"].',
  ),
);

export function serverSection(given: v.InferOutput<typeof SERVER>, path: string): ServerSection {
  const { triton, start, save = null, apply = [], restore = [], env = {} } = given;
  const startMs = readTimerMs('server.start-timeout', given['start-timeout']);
  const common = { startMs, folder: resolve(dirname(path)), env };
  if (start) return { ...common, kind: 'start', start };
  if (!triton) return { ...common, kind: 'commands', save, apply, restore };

  const modelFolder = ifGiven('server.triton.model-folder', triton['model-folder'], readText);
  return {
    ...common,
    kind: 'triton',
    url: ifGiven('server.triton.url', triton.url, readText),
    model: ifGiven('server.triton.model', triton.model, readText),
    modelFolder: modelFolder && resolve(common.folder, modelFolder),
  };
}

/** The placeholders in the arguments and variables that apply a setting. */
export function appliedPlaceholders(server: ServerSection): string[] {
  if (server.kind === 'triton') return [];
  const args = server.kind === 'start' ? server.start : server.apply.flat();
  return placeholdersIn([...args, ...Object.values(server.env)]);
}
