import { readFile } from 'node:fs/promises';
import { Command } from 'commander';
import { alignColumns } from '../../io/text.js';
import { readChoice } from '../../io/values.js';
import { PRESET_NAMES, type PresetName } from '../../options/parsers/workload.js';
import { presetPath } from '../../options/presets.js';
import { printResult } from '../../terminal/print.js';

function presetText(name: PresetName): Promise<string> {
  return readFile(presetPath(name), 'utf8');
}

/** A preset's first line is a comment that describes it. */
async function listing(): Promise<string> {
  const rowOf = async (name: PresetName): Promise<string[]> => {
    const [comment = ''] = (await presetText(name)).split('\n');
    return [name, comment.replace('# ', '')];
  };
  return alignColumns(await Promise.all(PRESET_NAMES.map(rowOf)), 2).join('\n');
}

async function printPreset(name: string | undefined): Promise<void> {
  const text =
    name === undefined ? listing() : presetText(readChoice('preset', name, PRESET_NAMES));
  printResult((await text).trimEnd());
}

export function command(): Command {
  return new Command().argument('[name]', PRESET_NAMES.join(', ')).action(printPreset);
}
