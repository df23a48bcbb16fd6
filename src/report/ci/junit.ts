/** JUnit XML, with the elements and attributes that Jenkins, GitLab and GitHub's reporters share. */
import { EXIT } from '../../core/errors.js';
import type { Gate } from '../../core/gate.js';

export interface GateCheck {
  /** It holds no measurement, so that a CI system can follow the check from build to build. */
  readonly name: string;
  readonly outcome: Gate['outcome'];
  readonly detail: string;
}

export interface CheckSuite {
  readonly name: string;
  readonly exitCode: number;
  readonly checks: readonly GateCheck[];
  readonly durationS: number | null;
  /** The result as the terminal shows it. */
  readonly output: string;
}

/** XML 1.0 cannot hold most control characters or half a surrogate pair, even when escaped. */
function escaped(text: string): string {
  return text
    .replace(/[^\P{Cc}\n]|[\p{Cs}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function attributes(values: Readonly<Record<string, string | number | null>>): string {
  const given = Object.entries(values).filter(([, value]) => value !== null);
  return given.map(([name, value]) => ` ${name}="${escaped(String(value))}"`).join('');
}

/**
 * JUnit has no third answer. An undecided check is an error if it is why the command failed, and
 * is otherwise skipped, so that the file is red exactly when the exit code is.
 */
function elementOf({ outcome }: GateCheck, { checks, exitCode }: CheckSuite): string | null {
  if (outcome !== 'inconclusive') return outcome === 'fail' ? 'failure' : null;
  const isBlocking = exitCode !== EXIT.done && !checks.some((check) => check.outcome === 'fail');
  return isBlocking ? 'error' : 'skipped';
}

function caseLines(check: GateCheck, suite: CheckSuite): string[] {
  const element = elementOf(check, suite);
  const message = check.outcome === 'inconclusive' ? `Inconclusive: ${check.detail}` : check.detail;
  const result =
    element === null
      ? `<system-out>${escaped(message)}</system-out>`
      : `<${element}${attributes({ message })}>${escaped(message)}</${element}>`;
  return [
    `    <testcase${attributes({ name: check.name, classname: suite.name })}>`,
    `      ${result}`,
    '    </testcase>',
  ];
}

function suiteLines(suite: CheckSuite): string[] {
  const { name, checks, durationS, output } = suite;
  const count = (element: string): number =>
    checks.filter((check) => elementOf(check, suite) === element).length;
  const totals = attributes({
    name,
    tests: checks.length,
    failures: count('failure'),
    errors: count('error'),
    skipped: count('skipped'),
    time: durationS?.toFixed(3) ?? null,
  });
  return [
    `  <testsuite${totals}>`,
    ...checks.flatMap((check) => caseLines(check, suite)),
    `    <system-out>${escaped(output)}</system-out>`,
    '  </testsuite>',
  ];
}

export function junitXml(suites: readonly CheckSuite[]): string {
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites name="loadgen">',
    ...suites.flatMap(suiteLines),
    '</testsuites>',
  ].join('\n');
}

/** The check that carries a command's overall answer. */
export function gateCheck({ outcome, reasons }: Gate, passed: string): GateCheck {
  return { name: 'gate', outcome, detail: reasons.join(' ') || passed };
}

/** The label keeps apart the suites of a matrix of configurations. */
export function suiteName(command: string, label: string | undefined): string {
  return label === undefined ? command : `${command}: ${label}`;
}
