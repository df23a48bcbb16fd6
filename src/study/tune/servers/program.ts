import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { JsonObject } from '../../../core/json.js';
import { looksSecret, REDACTED } from '../../../core/secrets.js';
import { shellLine } from '../../../options/command.js';
import { fillValues, fillWords } from '../placeholders.js';
import type { ServerSection, Words } from '../server-section.js';

const KEEPER = fileURLToPath(new URL('supervisor.js', import.meta.url));
export const OWNER_ONLY = 0o600;

export interface Launch {
  readonly role: 'server' | 'command';
  readonly words: Words;
  /** For the placeholders of its words and its environment. */
  readonly values: JsonObject;
  readonly log: string;
  /** Takes its standard output, in place of the log. */
  readonly output?: string;
}

export interface Program {
  /** Its exit code, or 128 plus the number of the signal that ended it. */
  readonly ended: Promise<number>;
  /** Ends it and all that it started, and waits for that. */
  stop(): Promise<void>;
}

/** Values reach the program as arguments and variables. No shell sees them. */
export function launch(
  server: ServerSection,
  { role, words, values, log, output }: Launch,
): Program {
  const logFile = openSync(log, 'a', OWNER_ONLY);
  const outputFile = output === undefined ? logFile : openSync(output, 'w', OWNER_ONLY);
  const keeper = spawn(process.execPath, [KEEPER, role, ...fillWords(words, values)], {
    cwd: server.folder,
    env: { ...process.env, ...fillValues(server.env, values) },
    // Out of the terminal's group, so that Ctrl-C leaves the order of ending to the study.
    detached: true,
    stdio: ['pipe', outputFile, logFile],
  });
  for (const file of new Set([logFile, outputFile])) closeSync(file);

  const ended = new Promise<number>((resolve) => {
    keeper.on('exit', (code) => resolve(code ?? 1));
    keeper.on('error', () => resolve(1));
  });
  return {
    ended,
    async stop() {
      keeper.stdin?.destroy();
      await ended;
    },
  };
}

/** The values of variables and flags whose names mark them as keys. */
export function secretsIn(server: ServerSection, commands: readonly Words[]): string[] {
  const fromWords = commands.flatMap((words) =>
    words.flatMap((word, at) => {
      const [, name = '', value = words[at + 1]] = /^([\w.-]+)(?:=(.*))?$/s.exec(word) ?? [];
      const isNamed = word.startsWith('-') || word.includes('=');
      return isNamed && looksSecret(name.replaceAll('.', '-')) && value ? [value] : [];
    }),
  );
  const variables = Object.entries({ ...process.env, ...server.env });
  const fromVariables = variables.flatMap(([name, value = '']) =>
    looksSecret(name) && value.length >= 8 ? [value] : [],
  );
  return [...fromWords, ...fromVariables];
}

/** A script that runs the commands with these values, less any key. */
export function scriptOf(
  server: ServerSection,
  commands: readonly Words[],
  values: JsonObject,
): string {
  const variables = Object.entries(fillValues(server.env, values)).map(([name, value]) =>
    looksSecret(name) ? `# Set ${name} yourself.` : `export ${shellLine([`${name}=${value}`])}`,
  );
  const secrets = secretsIn(server, commands);
  const hidden = (word: string): string =>
    secrets.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), word);
  const lines = commands.map((words) => shellLine(fillWords(words, values).map(hidden)));
  return ['#!/bin/sh', 'set -e', shellLine(['cd', server.folder]), ...variables, ...lines, ''].join(
    '\n',
  );
}
