import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { userError } from '../../src/core/errors.js';
import { withCiFiles } from '../../src/report/ci/files.js';
import { junitXml } from '../../src/report/ci/junit.js';
import { runSource } from '../../src/report/ci/run.js';
import { evenRun, FAILED, summarized } from '../results/modelled-run.js';
import { scratch } from '../support/cli.js';

const PARTIAL = { stop: { cause: 'broke', message: 'It broke.' } };
const P99 = { slo: 'ttft.p99=50ms' };

async function filesOf(run, options, ending) {
  const [{ suite, markdown }] = runSource().reportsOf(await summarized(run, options, ending));
  return { xml: junitXml([suite]), markdown, exitCode: suite.exitCode };
}

const answersIn = (xml) => xml.match(/(?<=<testcase .*\n *<)[\w-]+/g);

test.each([
  ['a pass', evenRun(400), P99, {}, 0, ['system-out', 'system-out'], 'PASS'],
  ['a miss', evenRun(400), { slo: 'ttft.p99=1ms' }, {}, 3, ['failure', 'failure'], 'FAIL'],
  ['few samples', evenRun(20), P99, {}, 0, ['skipped', 'skipped'], 'INCONCLUSIVE'],
  ['--strict', evenRun(20), { ...P99, strict: true }, {}, 4, ['error', 'error'], 'INCONCLUSIVE'],
  ['a partial run', evenRun(400), P99, PARTIAL, 1, ['error', 'error'], 'INCONCLUSIVE'],
  ['no success', evenRun(20, () => FAILED), {}, {}, 1, ['failure'], 'FAIL'],
  ['no SLO', evenRun(20), {}, {}, 0, ['system-out'], undefined],
])('JUnit is red exactly when the exit code is: %s', async (_, run, options, ending, ...wanted) => {
  const { xml, markdown, exitCode } = await filesOf(run, options, ending);

  expect([exitCode, answersIn(xml), /\*\*(\w+)\.\*\*/.exec(markdown)?.[1]]).toEqual(wanted);
});

test("a label and a server's words stay text", async () => {
  const failure = { kind: 'http-500', message: '</a>]]>\x00\ud800\n# [x](http://h) @all' };
  const run = evenRun(20, (index) => index === 0 && { ...FAILED, failure });
  const { xml, markdown } = await filesOf(run, { label: '<b a="1">&|*x*' });

  expect(xml).toContain('<testsuite name="loadgen run: &#60;b a=&#34;1&#34;&#62;&#38;|*x*"');
  expect(xml).not.toMatch(/<\/a>|\]\]>|[^\P{Cc}\n]|\p{Cs}/u);
  expect(markdown).toContain('## loadgen run: &#60;b a="1"&#62;&#38;\\|\\*x\\*\n');
  expect(markdown).toContain('\\# \\[x\\](http\\://h) @&#8203;all');
});

test('an error replaces the file of an earlier pass, and a bad path stops the work', async () => {
  const folder = scratch();
  const [junit, markdown] = [join(folder, 'junit.xml'), join(folder, 'new', 'result.md')];
  writeFileSync(junit, 'an earlier pass');
  const fail = async () => {
    throw userError('bad-url', { problem: 'No <server>.' });
  };
  const attempt = (given, out) => expect(withCiFiles(runSource(out), given, fail)).rejects;

  await attempt({ junit, markdown }).toThrow('No <server>.');
  expect(readFileSync(junit, 'utf8')).toMatch(/errors="1".*No &#60;server&#62;/s);
  expect(readFileSync(markdown, 'utf8')).toContain('ERROR');

  await attempt({ junit: folder }).toThrow('is a folder');
  await attempt({ junit, markdown: junit }).toThrow('name one path');
  await attempt({ junit }, junit).toThrow('name one path');
});

test('writes through a link, as /dev/stdout is one', async () => {
  const folder = scratch();
  const [target, markdown] = [join(folder, 'target.md'), join(folder, 'link.md')];
  writeFileSync(target, '');
  symlinkSync(target, markdown);

  await withCiFiles(runSource(), { markdown }, () => summarized(evenRun(20)));
  expect(readFileSync(target, 'utf8')).toMatch(/^## loadgen run/);
});
