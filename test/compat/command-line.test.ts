import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CommandLine } from '../../src/compat/command-line.js';
import { ignored, supported, unsupported } from '../../src/compat/flag-table.js';
import { UserError } from '../../src/core/errors.js';

const FLAGS = [
  ...supported({
    '-m, --model <name...>': '',
    '--num-prompts, --entries <n>': '',
    '--num-warmups <n>': '',
    '--streaming': '',
    '--fixed [true]': '',
  }),
  ...ignored('there is no bar', '--disable-tqdm'),
  ...unsupported('there are no images', '--image-format'),
];
const read = (line) => new CommandLine(line.split(' '), FLAGS);

test.each([
  '--num-prompts 5',
  '--num-prompts=5',
  '--num_prompts 5',
  '--num-p 5',
  '--entries 5',
  '--num-prompts 9 --entries 5',
])('%s is read as argparse reads it', (line) => {
  expect(read(line).integer('--num-prompts')).toBe(5);
});

test('a list runs to the next flag, and a negative number is a value', () => {
  const line = read('-m a b --fixed --num-warmups -1 -mc');
  expect(line.all('--model')).toEqual(['a', 'b', 'c']);
  expect(line.has('--fixed')).toBe(true);
  expect(line.integer('--num-warmups', -1)).toBe(-1);
});

test.each([
  ['--num 5', '--num could be --num-prompts or --num-warmups'],
  ['--streeming', 'Try --streaming'],
  ['--num-prompts --streaming', '--num-prompts needs a value'],
  ['--streaming=false', '--streaming takes no value'],
  ['--num-prompts 5 CANARY', /^There is a stray word after --num-prompts\.\n[^C]+$/],
  ['--image-format png', '--image-format is not supported: there are no images'],
])('%s is refused', (line, words) => {
  expect(() => read(line)).toThrow(words);
});

test('a bad value is named by the spelling that was typed', () => {
  expect(() => read('--entries ten').integer('--num-prompts')).toThrow('--entries needs a whole');
});

test('reports every flag that had no effect', () => {
  const line = read('--disable-tqdm --streaming --num-prompts 1 --num-prompts 2 -m a');
  line.all('--model');
  line.integer('--num-prompts');
  line.isPresent('--streaming');
  expect(line.unusedNotes()).toEqual([
    '--disable-tqdm has no effect: there is no bar.',
    '--streaming has no effect with these settings.',
    '--num-prompts is given more than once, and the last one wins.',
  ]);
});

test('any arguments either raise a user error or are reported as unused', () => {
  const word = fc.oneof(fc.constantFrom('-m', '--streaming', '--entries=', '--', '-'), fc.string());
  const property = fc.property(fc.array(word, { minLength: 1, maxLength: 6 }), (words) => {
    try {
      return new CommandLine(words, FLAGS).unusedNotes().length > 0;
    } catch (error) {
      return error instanceof UserError;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
