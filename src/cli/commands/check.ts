import { Command } from 'commander';
import type { Finding } from '../../core/finding.js';
import { tenantViews } from '../../core/tenant.js';
import { type OptionTable, parseOptions, tableFlags } from '../../io/flags.js';
import { readSwitch } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { type CheckResult, checkJson, checkText } from '../../preflight/diagnose/check-report.js';
import { diagnose } from '../../preflight/diagnose/checks.js';
import { prepareRun } from '../../run/prepare.js';
import { withInterrupts } from '../../terminal/interrupts.js';
import { printJson, printResult, terminalNotifier } from '../../terminal/print.js';
import { JSON_FLAG, withRunFlags } from '../../terminal/run-flags.js';

const OPTIONS = { json: JSON_FLAG } as const satisfies OptionTable;

async function check(options: RunOptions, signal: AbortSignal): Promise<CheckResult> {
  const notifier = terminalNotifier;
  // A config file that is shared with the run may turn preflight off, which this command needs.
  const prepared = await prepareRun(
    { ...options, preflight: true },
    { notifier, signal, thorough: true },
  );
  const { plan, secrets } = prepared;

  const findings = [...plan.findings];
  const warn = (finding: Finding): void => {
    findings.push(finding);
    notifier.warn(finding);
  };
  const verbose = readSwitch('--verbose', options.verbose ?? false);
  const settings = { notifier: { ...notifier, warn }, waitMs: 0, verbose, signal };
  const [view] = tenantViews(plan, secrets);
  const diagnoses = await diagnose(view.plan, view.secrets, settings).finally(prepared.close);
  return { plan, diagnoses, findings };
}

export function command(): Command {
  return withRunFlags(new Command(), tableFlags(OPTIONS), async (options, own) => {
    await withInterrupts(async (signal) => {
      const result = await check(options, signal);
      if (parseOptions(OPTIONS, own).json) printJson(checkJson(result));
      else printResult(checkText(result));
    });
  });
}
