/** A server that the user's own commands change, such as those of Helm or kubectl. */
import { resolve } from 'node:path';
import type { JsonObject } from '../../../core/json.js';
import { formatMs } from '../../../io/text.js';
import { digestOf } from '../../identity.js';
import type { Argv, CommandsSection } from '../server-section.js';
import { type LaunchOptions, launch, scriptOf, secretsIn } from './program.js';
import { SettingError, type TunedServer } from './server.js';

async function runCommand(
  section: CommandsSection,
  command: Omit<LaunchOptions, 'role'>,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  const program = launch(section, { ...command, role: 'command' });
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    void program.stop();
  }, section.startMs);
  signal?.addEventListener('abort', program.stop);
  const code = await program.ended;
  signal?.removeEventListener('abort', program.stop);
  clearTimeout(timer);

  const [name] = command.argv;
  if (timedOut)
    throw new SettingError('hung', `${name} had not exited after ${formatMs(section.startMs)}.`);
  if (code !== 0) throw new SettingError('failed-to-start', `${name} exited with code ${code}.`);
}

export function commandsServer(section: CommandsSection): TunedServer {
  const { save, apply, restore } = section;
  const savedIn = (folder: string): string => resolve(folder, 'saved');
  const runAll = async (
    commands: readonly Argv[],
    values: JsonObject,
    log: string,
    signal?: AbortSignal,
  ): Promise<void> => {
    for (const argv of commands) await runCommand(section, { argv, values, log }, signal);
  };

  return {
    secrets: secretsIn(section, [...apply, ...restore, save ?? []]),
    original: {
      key: digestOf([section.folder, restore]),
      async save(folder, log) {
        if (save !== null)
          await runCommand(section, { argv: save, values: {}, log, output: savedIn(folder) });
      },
      restore: (folder, log) => runAll(restore, { original: savedIn(folder) }, log),
    },
    async apply(setting, backupFolder, log, signal) {
      await runAll(apply, { original: savedIn(backupFolder), ...setting }, log, signal);
      return {};
    },
    files: async (setting, backupFolder) => ({
      'apply.sh': scriptOf(section, apply, { original: savedIn(backupFolder), ...setting }),
    }),
  };
}
