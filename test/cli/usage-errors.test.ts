import { expect, test } from 'vitest';
import { command as runCommand } from '../../src/cli/commands/run.js';
import { handleUsageErrors } from '../../src/cli/usage-errors.js';
import { cli } from '../support/cli.js';

function errorFor(word) {
  const command = runCommand();
  let text = '';
  handleUsageErrors(command);
  command.configureOutput({ writeErr: (written) => (text += written) });
  expect(() => command.parse([word], { from: 'user' })).toThrow();
  return text;
}

test.each([
  ['--qps', 'Try --rate'],
  ['--concurrency', 'Try --max-concurrency'],
  ['--max-tokens', 'Try --output-tokens'],
  ['--isl', 'Try --input-tokens'],
  ['--num_prompts', 'Try --requests'],
  ['--duraton', 'Try --duration'],
  ['-c', 'Try --max-concurrency'],
  ['--stream', 'That is the default'],
  ['--apikey=CANARY', 'Try --api-key'],
  ['-HCANARY', 'Try --header'],
])('answers %s with "%s"', (word, advice) => {
  const text = errorFor(word);
  expect(text).toContain(advice);
  expect(text).not.toContain('CANARY');
});

test('says that a repeated flag overrides, and exits with 2 on an unknown one', async () => {
  const { code, stderr } = await cli(['--rate', 1, '--rate', 2, '--osl', 5]);
  expect(stderr).toContain('--rate is given more than once. The last is used.');
  expect([code, stderr]).toEqual([2, expect.stringContaining('Try --output-tokens')]);
});
