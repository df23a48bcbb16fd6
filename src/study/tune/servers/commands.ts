/** A server that the user's own commands change, such as those of Helm or kubectl. */
import { join, resolve } from 'node:path';
import type { JsonObject } from '../../../core/json.js';
import { formatMs } from '../../../io/text.js';
import { digestOf } from '../../identity.js';
import type { CommandsSection, Words } from '../server-section.js';
import { type Launch, launch, scriptOf, secretsIn } from './program.js';
import { SettingError, type TunedServer } from './server.js';

async function runCommand(
  section: CommandsSection,
  command: Omit<Launch, 'role'>,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  const program = launch(section, { ...command, role: 'command' });
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    void program.stop();
  }, section.startMs);
  signal?.addEventListener('abort', program.stop);
  const code = await program.ended;
  signal?.removeEventListener('abort', program.stop);
  clearTimeout(timer);

  const [name] = command.words;
  if (isLate)
    throw new SettingError('hung', `${name} had not ended after ${formatMs(section.startMs)}.`);
  if (code !== 0) throw new SettingError('failed-to-start', `${name} exited with code ${code}.`);
}

export function commandedServer(section: CommandsSection): TunedServer {
  const { save, apply, restore } = section;
  const savedIn = (folder: string): string => resolve(join(folder, 'saved'));
  const runAll = async (
    commands: readonly Words[],
    values: JsonObject,
    log: string,
    signal?: AbortSignal,
  ): Promise<void> => {
    for (const words of commands) await runCommand(section, { words, values, log }, signal);
  };

  return {
    secrets: secretsIn(section, [...apply, ...restore, save ?? []]),
    original: {
      key: digestOf([section.folder, restore]),
      async save(folder, log) {
        if (save !== null)
          await runCommand(section, { words: save, values: {}, log, output: savedIn(folder) });
      },
      restore: (folder, log) => runAll(restore, { original: savedIn(folder) }, log),
    },
    async apply(setting, original, log, signal) {
      await runAll(apply, { original: savedIn(original), ...setting }, log, signal);
      return {};
    },
    files: async (setting, original) => ({
      'apply.sh': scriptOf(section, apply, { original: savedIn(original), ...setting }),
    }),
  };
}
