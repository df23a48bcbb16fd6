/** Runs a tune file's commands under the supervisor, and keeps their secrets out of saved files. */
import { spawn } from 'node:child_process';
import { closeSync, createReadStream, existsSync, openSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import type { JsonObject } from '../../../core/json.js';
import { isHarmless, looksSecret, secretsInText } from '../../../core/secret-names.js';
import { redactorOf } from '../../../core/secrets.js';
import { shellLine } from '../../../options/command.js';
import { fillArgv, fillValues, placeholdersIn } from '../placeholders.js';
import type { Argv, ServerSection } from '../server-section.js';

const SUPERVISOR = fileURLToPath(new URL('supervisor.js', import.meta.url));
const MAX_LOG_BYTES = 8 * 1024 * 1024;
export const OWNER_ONLY = 0o600;

export interface LaunchOptions {
  readonly role: 'server' | 'command';
  readonly argv: Argv;
  /** Fills the placeholders in its arguments and environment. */
  readonly values: JsonObject;
  readonly log: string;
  /** A file for its standard output, instead of the log. */
  readonly output?: string;
}

export interface Program {
  /** Its exit code, or 128 plus the number of the signal that ended it. */
  readonly ended: Promise<number>;
  /** Ends its whole process tree, and waits for that. */
  stop(): Promise<void>;
}

/** Values reach the program as arguments and variables. No shell sees them. */
export function launch(
  server: ServerSection,
  { role, argv, values, log, output }: LaunchOptions,
): Program {
  const logFile = openSync(log, 'a', OWNER_ONLY);
  const outputFile = output === undefined ? logFile : openSync(output, 'w', OWNER_ONLY);
  const supervisor = spawn(process.execPath, [SUPERVISOR, role, ...fillArgv(argv, values)], {
    cwd: server.folder,
    env: { ...process.env, ...fillValues(server.env, values) },
    // Its own process group, so that on Ctrl-C the study controls the order of shutdown.
    detached: true,
    stdio: ['pipe', outputFile, logFile],
  });
  for (const file of new Set([logFile, outputFile])) closeSync(file);

  const ended = new Promise<number>((resolve) => {
    supervisor.on('exit', (code) => resolve(code ?? 1));
    supervisor.on('error', () => resolve(1));
  });
  return {
    ended,
    async stop() {
      supervisor.stdin?.destroy();
      await ended;
    },
  };
}

/** Random letters and digits, as in a token. A model's name or a path has shorter runs. */
const TOKEN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24,}/gi;
const USER_FLAG = /^(-u|--user)$/;

/** `flag` is the argument before this one. */
function secretsInArgument(argument: string, flag: string): string[] {
  const isValue = flag.startsWith('-') && !flag.includes('=');
  if (isValue && looksSecret(flag) && !argument.startsWith('--')) return [argument];
  if (USER_FLAG.test(flag)) return argument.split(/:(.*)/s).slice(1, 2);

  const name = /^([\w.-]+)=/.exec(argument)?.[1] ?? (isValue ? flag : '');
  const tokens = isHarmless(name, argument) ? [] : (argument.match(TOKEN) ?? []);
  return [...secretsInText(argument), ...tokens];
}

/** A variable that takes a setting's value is part of the result, and so is a number. */
function isPublicVariable(name: string, value: string): boolean {
  const isSetting = placeholdersIn(value).length > 0 || /^\d{1,6}$/.test(value);
  return (
    isHarmless(name, value) ||
    (isSetting && !looksSecret(name) && secretsInText(value).length === 0)
  );
}

/** The secrets in the commands, in the tune file's variables and in those that are inherited. */
export function secretsIn(server: ServerSection, commands: readonly Argv[]): string[] {
  const fromArguments = commands.flatMap((argv) =>
    argv.flatMap((argument, at) => secretsInArgument(argument, argv[at - 1] ?? '')),
  );
  const own = Object.entries(server.env).flatMap(([name, value]) =>
    isPublicVariable(name, value) ? [] : [value, ...secretsInText(value)],
  );
  const inherited = Object.entries(process.env).flatMap(([name, value = '']) =>
    looksSecret(name) && value.length >= 8 ? [value] : secretsInText(value),
  );
  return [...fromArguments, ...own, ...inherited];
}

/** Redacts a log in place, keeps only its last 8 MiB, and returns that text. */
export async function scrubLog(path: string, redact: (text: string) => string): Promise<string> {
  if (!existsSync(path)) return '';
  const start = Math.max(0, (await stat(path)).size - MAX_LOG_BYTES);
  const text = Buffer.concat(await createReadStream(path, { start }).toArray()).toString();
  const clean = redact(text);
  if (start > 0 || clean !== text) await writeFile(path, clean);
  return clean;
}

/** A shell script that runs the commands with these values, with secrets left out. */
export function scriptOf(
  server: ServerSection,
  commands: readonly Argv[],
  values: JsonObject,
): string {
  const variables = Object.entries(fillValues(server.env, values)).map(([name, value]) =>
    isPublicVariable(name, server.env[name] ?? '')
      ? `export ${shellLine([`${name}=${value}`])}`
      : `# Set ${name} yourself.`,
  );
  const redact = redactorOf(secretsIn(server, commands));
  const lines = commands.map((argv) => shellLine(fillArgv(argv, values).map(redact)));
  const header = ['#!/bin/sh', 'set -e', shellLine(['cd', server.folder])];
  return [...header, ...variables, ...lines, ''].join('\n');
}
