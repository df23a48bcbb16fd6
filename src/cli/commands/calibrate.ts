import { Command } from 'commander';
import { conflict, EXIT } from '../../core/errors.js';
import { listOf } from '../../core/json.js';
import { type Flag, flagName, flagsOf, tableFlags } from '../../io/flags.js';
import { readText } from '../../io/values.js';
import { RUN_FLAGS } from '../../options/parse.js';
import { calibrate } from '../../study/calibrate/calibrate.js';
import {
  CALIBRATE_OPTIONS,
  readCalibrateSettings,
  SHAPE_FLAGS,
} from '../../study/calibrate/settings.js';
import { renderCalibration } from '../../study/calibrate/text.js';
import { addFlags } from '../../terminal/add-flags.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { printJson, printNotice, printResult, terminalNotifier } from '../../terminal/print.js';
import { JSON_FLAG, readRunFlags, typedFlags } from '../../terminal/run-flags.js';

const OWN_FLAGS: readonly Flag[] = [...tableFlags(CALIBRATE_OPTIONS), JSON_FLAG];
const SOURCE_FLAGS: readonly Flag[] = [
  {
    usage: '--url <url>',
    help: 'a loadgen sim on another host; LOADGEN_URL and --config never set it (default: a simulator on this host)',
    repeatable: true,
  },
  { usage: '--config <file>', help: "read the planned load from a run's config file" },
];

/** Reads only the command line: a URL from the environment or a config file is the real server. */
function typedUrl(command: Command): string | undefined {
  const [url, ...others] = listOf(typedFlags(command).url).map((value) => readText('--url', value));
  if (others.length === 0) return url;
  throw conflict('A calibration uses one simulator, and --url names several.', 'Keep one of them.');
}

async function calibrateInTerminal(command: Command): Promise<void> {
  const url = typedUrl(command);
  const { options, own } = await readRunFlags(command, OWN_FLAGS);
  const { url: _, ...withoutUrl } = options;
  const settings = readCalibrateSettings(own, url);

  await withInterrupts(async (signal) => {
    const hooks = { notifier: terminalNotifier, signal };
    const { result, path } = await calibrate(url ? withoutUrl : options, settings, hooks);
    if (own.json) printJson(result);
    else printResult(`\n${renderCalibration(result)}\n`);
    printNotice(path ? `Saved in ${path}. Later runs on this host cite it.` : 'Nothing was saved.');
    process.exitCode = path ? EXIT.done : EXIT.failed;
  });
}

export function command(): Command {
  const own = { title: 'Calibration', flags: [...SOURCE_FLAGS, ...OWN_FLAGS] };
  const calibration = addFlags(new Command(), [own, ...SHAPE_FLAGS]);

  // A run's other flags are accepted and reported as unused, so its command line can be pasted.
  const shown = flagsOf([own, ...SHAPE_FLAGS]).map(flagName);
  const others = RUN_FLAGS.filter((flag) => !shown.includes(flagName(flag)));
  addFlags(calibration, [{ title: 'Unused', flags: others }]);
  for (const option of calibration.options.slice(shown.length)) option.hideHelp();

  return calibration.action(() => calibrateInTerminal(calibration));
}
