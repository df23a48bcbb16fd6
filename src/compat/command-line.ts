/** Another tool's command line, parsed by the rules of Python's argparse. */

import { type UserError, userError } from '../core/errors.js';
import type { Parser } from '../io/flags.js';
import { closest, printable, withoutValue } from '../io/text.js';
import { integerIn, oneOf, readText } from '../io/values.js';
import { mainName, namesOf, type ToolFlag, unsupportedFlag } from './flag-table.js';

interface Occurrence {
  readonly flag: ToolFlag;
  /** The name as the user wrote it. */
  readonly typedName: string;
  readonly values: readonly string[];
}

/** A negative number is a value, not a flag. */
function isFlag(word: string): boolean {
  return /^--?[a-z]/i.test(word);
}

function badFlag(problem: string, fix = 'Add --help to see every flag.'): UserError {
  return userError('bad-flag', { problem, fix });
}

/** Matches an exact name, or else a unique prefix. Underscores count as hyphens. */
function findFlag(typedName: string, flags: readonly ToolFlag[]): ToolFlag {
  const name = typedName.replaceAll('_', '-');
  const exact = flags.find((flag) => namesOf(flag).includes(name));
  if (exact) return exact;

  const [only, ...others] = new Set(flags.flatMap(namesOf).filter((it) => it.startsWith(name)));
  if (only !== undefined && others.length === 0) return findFlag(only, flags);
  const shown = printable(withoutValue(typedName), 60);
  if (only !== undefined) throw badFlag(`${shown} could be ${[only, ...others].join(' or ')}.`);
  const guess = closest(name, flags.flatMap(namesOf));
  throw badFlag(`There is no flag named ${shown}.`, guess ? `Try ${guess}` : undefined);
}

function splitWord(word: string): [name: string, value: string | undefined] {
  const [, name = word, value] =
    /^(--[^=]+)=(.*)$/s.exec(word) ?? /^(-\w)=?(.+)$/s.exec(word) ?? [];
  return [name, value];
}

function readOccurrence(words: string[], flags: readonly ToolFlag[]): Occurrence {
  const word = words.shift() ?? '';
  const isName = flags.some((flag) => namesOf(flag).includes(word));
  const [typedName, attached] = isName ? [word] : splitWord(word);
  const flag = findFlag(typedName, flags);
  if (flag.status === 'unsupported') throw unsupportedFlag(typedName, flag.help, 'Leave it out.');

  const maxValues = flag.usage.includes('...') ? words.length + 1 : /[<[]/.test(flag.usage) ? 1 : 0;
  if (attached !== undefined && maxValues === 0) throw badFlag(`${typedName} takes no value.`);
  const values = attached === undefined ? [] : [attached];
  while (values.length < maxValues && !isFlag(words[0] ?? '-end'))
    values.push(...words.splice(0, 1));
  if (values.length === 0 && flag.usage.includes('<')) throw badFlag(`${typedName} needs a value.`);
  return { flag, typedName, values };
}

/** Reading a flag marks it as used, so that every flag without effect can be reported. */
export class CommandLine {
  private occurrences: Occurrence[] = [];
  private used = new Set<string>();

  /** If two of `flags` share a name, the first wins. */
  constructor(
    args: readonly string[],
    private readonly flags: readonly ToolFlag[],
  ) {
    const words = [...args];
    while (words.length > 0) {
      if (!isFlag(words[0] ?? '')) {
        // The word is not shown, since it may be part of an unquoted API key.
        const place = this.occurrences.at(-1)?.typedName;
        const where = place === undefined ? 'before the first flag' : `after ${place}`;
        throw badFlag(`There is a stray word ${where}.`, 'Put quotes around a value with spaces.');
      }
      this.occurrences.push(readOccurrence(words, flags));
    }
  }

  /** The same line with other values for some of its flags. Reading either marks both. */
  withValues(values: ReadonlyMap<string, string>): CommandLine {
    const line = new CommandLine([], this.flags);
    line.used = this.used;
    line.occurrences = this.occurrences.map((occurrence) => {
      const value = values.get(mainName(occurrence.flag));
      return value === undefined ? occurrence : { ...occurrence, values: [value] };
    });
    return line;
  }

  private occurrencesOf(name: string): Occurrence[] {
    return this.occurrences.filter(({ flag }) => mainName(flag) === name);
  }

  /** Does not mark the flag as used. */
  isPresent(name: string): boolean {
    return this.occurrencesOf(name).length > 0;
  }

  /** The last value. Does not mark the flag as used. */
  peek(name: string): string | undefined {
    return this.occurrencesOf(name).at(-1)?.values.at(-1);
  }

  typedName(name: string): string {
    return this.occurrencesOf(name).at(-1)?.typedName ?? name;
  }

  markUsed(name: string): void {
    this.used.add(name);
  }

  has(name: string): boolean {
    this.markUsed(name);
    return this.isPresent(name);
  }

  /** The values of every occurrence of a flag. */
  all(name: string): string[] {
    this.markUsed(name);
    return this.occurrencesOf(name).flatMap((entry) => entry.values);
  }

  /** The last value, as in argparse. */
  read<Value>(name: string, parse: Parser<Value>): Value | undefined {
    const value = this.all(name).at(-1);
    return value === undefined ? undefined : parse(this.typedName(name), value);
  }

  readOrDefault<Value>(name: string, parse: Parser<Value>): Value {
    const flag = this.flags.find((candidate) => mainName(candidate) === name);
    return this.read(name, parse) ?? parse(name, flag?.default);
  }

  integerOrDefault(name: string, min = 1): number {
    return this.readOrDefault(name, integerIn(min));
  }

  text(name: string): string | undefined {
    return this.read(name, readText);
  }

  integer(name: string, min = 1): number | undefined {
    return this.read(name, integerIn(min));
  }

  choice<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    return this.read(name, oneOf(choices));
  }

  /** A note for each flag that was never read, or that a later occurrence overrode. */
  unusedNotes(): string[] {
    const notes = this.occurrences.flatMap(({ flag, typedName, values }) => {
      const name = mainName(flag);
      if (flag.status === 'ignored') return [`${typedName} has no effect: ${flag.help}.`];
      if (!this.used.has(name)) return [`${typedName} has no effect with these settings.`];
      const accumulates = flag.repeatable || flag.usage.includes('...');
      const isReplaced = !accumulates && values[0] !== this.occurrencesOf(name).at(-1)?.values[0];
      return isReplaced ? [`${typedName} is given more than once, and the last one wins.`] : [];
    });
    return [...new Set(notes)];
  }
}
