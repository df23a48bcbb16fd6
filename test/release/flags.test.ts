import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { expected, words } from './fixtures.js';

const FLAGS = expected('flags');

function valueForm(placeholder) {
  if (placeholder === undefined) return '';
  if (placeholder.startsWith('[')) return ' [value]';
  return placeholder.endsWith('...>') ? ' <values>' : ' <value>';
}

/**
 * Each spelling in a help text, as `--rate <value>` or `-n=--namespace <value>`. The front ends also
 * list, by name alone, the flags that have no effect or are refused.
 */
function flagsIn(help) {
  const terms = help.matchAll(/^ {2}(-[\w-]+(?:, -[\w-]+)*)(?: (<\S+>|\[\S+\]))?(?= {2}|$)/gm);
  const described = [...terms].flatMap(([, list, placeholder]) => {
    const names = list.split(', ');
    const long = names.find((name) => name.startsWith('--')) ?? names[0];
    return names.map((name) => (name === long ? name : `${name}=${long}`) + valueForm(placeholder));
  });
  const lists = help.matchAll(/^ {2}(-[\w-]+(?:,\s+-[\w-]+)*)\.\s+(No\s+effect|Refused):/gm);
  const listed = [...lists].flatMap(([, list]) => list.split(/,\s+/));
  return { described, listed };
}

test.for(Object.keys(FLAGS))('%s --help shows every flag of the release', async (command) => {
  const { code, stdout } = await cli([...words(command).slice(1), '--help']);
  const { described, listed = '' } = FLAGS[command];
  const shown = flagsIn(stdout);

  expect(code).toBe(0);
  expect(described.split(', ').filter((flag) => !shown.described.includes(flag))).toEqual([]);
  // A flag that had no effect, or was refused, may have gained an effect since.
  const names = [...shown.listed, ...shown.described.map((flag) => flag.split(/[ =]/)[0])];
  expect(listed.split(', ').filter((flag) => flag && !names.includes(flag))).toEqual([]);
});
