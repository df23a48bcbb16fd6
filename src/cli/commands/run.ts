import { Command } from 'commander';
import { versionOf } from '../../core/version.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { badValue, integerIn, readSwitch, readText } from '../../io/values.js';
import { CI_OPTIONS } from '../../report/ci/files.js';
import { printNotice } from '../../terminal/print.js';
import { JSON_FLAG, withRunFlags } from '../../terminal/run-flags.js';

const MAX_REPEATS = 1000;

function readAddress(flag: string, value: unknown): { host: string; port: number } {
  const [, host, port] = /^(?:\[?([\w.:-]+?)\]?:)?(\d+)$/.exec(readText(flag, value)) ?? [];
  if (Number(port) <= 65_535) return { host: host ?? '127.0.0.1', port: Number(port) };
  throw badValue(flag, value, 'a port, or a host and a port such as 0.0.0.0:9464');
}

const OPTIONS = {
  json: JSON_FLAG,
  ...CI_OPTIONS,
  repeat: {
    usage: '--repeat <n>',
    help: 'repeat the run this many times with fresh prompts, so that loadgen compare can measure the noise',
    parse: integerIn(1, MAX_REPEATS),
  },
  metricsListen: {
    usage: '--metrics-listen <[host:]port>',
    help: "serve the run's own /metrics for Prometheus; the host is 127.0.0.1 unless given",
    parse: readAddress,
  },
  dryRun: {
    usage: '--dry-run',
    help: 'describe the workload and show one request, without sending any',
    parse: readSwitch,
    default: false,
  },
} as const satisfies OptionTable;

/** The engine is imported only in the action, so that `--help` and `--version` are quick. */
export function command(): Command {
  const run = new Command();
  run.version(versionOf('loadgen'), '--version', 'print the version');

  return withRunFlags(run, tableFlags(OPTIONS), async (options, own) => {
    const { dryRun, ...settings } = parseOptions(OPTIONS, own);
    if (dryRun && (settings.junit ?? settings.markdown) !== null) {
      printNotice('--dry-run has no result, so --junit and --markdown write nothing.');
    }
    if (dryRun) await (await import('../dry-run.js')).dryRun(options, settings.json);
    else await (await import('../send-load.js')).sendLoad(options, settings, own);
  });
}
