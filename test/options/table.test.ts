import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { flagName, optionKey } from '../../src/io/flags.js';
import { RUN_TABLE } from '../../src/options/parse.js';
import { cli, scratch } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';

const WITH_NEW_ENTRY = {
  NODE_OPTIONS: `--import=${new URL('secret-option.mjs', import.meta.url)}`,
};
const SECRET_FLAGS = Object.values(RUN_TABLE)
  .filter((spec) => spec.secret)
  .map(flagName)
  .concat('signing-phrase');
const SECRETS = SECRET_FLAGS.flatMap((name) => [`--${name}`, `CANARY-${name}`]);

function filesUnder(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
}

test("each entry's key is its flag in camel case", () => {
  expect(Object.values(RUN_TABLE).map(optionKey)).toEqual(Object.keys(RUN_TABLE));
});

test('a new entry is a flag with help, and a config key', async () => {
  const cwd = scratch();
  writeFileSync(join(cwd, 'run.yaml'), 'signing_phrase: x\npin: CANARY\n');

  const help = await cli(['--help'], { env: WITH_NEW_ENTRY });
  expect(help.stdout).toMatch(/--signing-phrase <text> +new/);
  const run = await cli(['--config', 'run.yaml', '--dry-run'], { env: WITH_NEW_ENTRY, cwd });
  expect([run.code, run.stderr]).toEqual([
    2,
    'error: The secret value of --pin is not valid. [bad-value]\n',
  ]);
});

test.for([
  ['a run', ['--requests', 12, '--verbose', '--record-events'], 0, true],
  ['a dry run', ['--dry-run'], 0, false],
  ['a check', ['check', '--verbose'], 0, true],
  ['a sweep', ['sweep', '--max-concurrency', '1,2', '--requests', 6], 0, true],
  ['a sweep of the secret', ['sweep', '--vary', 'signing-phrase=CANARY1,CANARY2'], 2, false],
  ['a manifest', ['k8s', 'render', '--image', 'i', '--secret', 's', '--pods', 2, '--rate', 9], 0],
])('an option marked secret reaches no output of %s', async ([, args, exitCode, quotes]) => {
  // Servers quote credentials in their errors.
  const server = await mockServer(
    ({ index }, response) => {
      if (index % 4 !== 3) return sendStream(response, [token('a'), token('b'), usage(2), DONE]);
      sendJson(response, 500, { error: { message: `saw ${SECRETS.join(' ')}` } });
    },
    { models: ['m'] },
  );
  const target = ['--url', server.url, '--model', 'm', '--output-tokens', 2];
  const { code, stdout, stderr, cwd } = await cli([...args, ...target, ...SECRETS], {
    env: WITH_NEW_ENTRY,
  });

  const outputs = [stdout, stderr, ...filesUnder(cwd).map((file) => readFileSync(file, 'latin1'))];
  expect(code, stderr).toBe(exitCode);
  expect(outputs.join('\n')).not.toContain('CANARY');
  if (quotes) expect(outputs.join('\n')).toContain('--signing-phrase [redacted]');
});
