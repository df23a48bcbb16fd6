/** Another tool's command line, read by the rules of Python's argparse. */
import { type UserError, userError } from '../core/errors.js';
import { closest, printable } from '../io/text.js';
import { readChoice, readInteger, readText } from '../io/values.js';
import { mainName, namesOf, type ToolFlag } from './flag-table.js';

interface Entry {
  readonly flag: ToolFlag;
  /** The name as the user wrote it. */
  readonly spelled: string;
  readonly values: readonly string[];
}

export type Reader<Value> = (flag: string, value: unknown) => Value;

/** A negative number is a value. */
function isFlag(word: string): boolean {
  return /^--?[a-z]/i.test(word);
}

function badFlag(problem: string, fix = 'Add --help to see every flag.'): UserError {
  return userError('bad-flag', { problem, fix });
}

/** An exact name first, then a unique start of one. Underscores stand for hyphens. */
function findFlag(spelled: string, flags: readonly ToolFlag[]): ToolFlag {
  const name = spelled.replaceAll('_', '-');
  const exact = flags.find((flag) => namesOf(flag).includes(name));
  if (exact) return exact;

  const [only, ...others] = new Set(flags.flatMap(namesOf).filter((it) => it.startsWith(name)));
  if (only !== undefined && others.length === 0) return findFlag(only, flags);
  const shown = printable(spelled, 60);
  if (only !== undefined) throw badFlag(`${shown} could be ${[only, ...others].join(' or ')}.`);
  const guess = closest(name, flags.flatMap(namesOf));
  throw badFlag(`There is no flag named ${shown}.`, guess ? `Try ${guess}` : undefined);
}

function splitWord(word: string): [name: string, value: string | undefined] {
  const [, name = word, value] =
    /^(--[^=]+)=(.*)$/s.exec(word) ?? /^(-\w)=?(.+)$/s.exec(word) ?? [];
  return [name, value];
}

function readEntry(words: string[], flags: readonly ToolFlag[]): Entry {
  const [spelled, attached] = splitWord(words.shift() ?? '');
  const flag = findFlag(spelled, flags);
  if (flag.fate === 'refused') {
    throw userError('unsupported-flag', {
      problem: `${spelled} cannot be honoured: ${flag.help}.`,
      fix: 'Leave it out.',
    });
  }

  const most = flag.usage.includes('...') ? words.length + 1 : /[<[]/.test(flag.usage) ? 1 : 0;
  if (attached !== undefined && most === 0) throw badFlag(`${spelled} takes no value.`);
  const values = attached === undefined ? [] : [attached];
  while (values.length < most && !isFlag(words[0] ?? '-end')) values.push(...words.splice(0, 1));
  if (values.length === 0 && flag.usage.includes('<')) throw badFlag(`${spelled} needs a value.`);
  return { flag, spelled, values };
}

/** It remembers which flags were asked for, so that none can be dropped in silence. */
export class TypedLine {
  private readonly entries: Entry[] = [];
  private readonly asked = new Set<string>();

  /** Of two flags with one name, the first in `flags` is meant. */
  constructor(args: readonly string[], flags: readonly ToolFlag[]) {
    const words = [...args];
    while (words.length > 0) {
      if (!isFlag(words[0] ?? '')) {
        // The word itself is not shown: it may be the second half of a key.
        const place = this.entries.at(-1)?.spelled;
        const where = place === undefined ? 'before the first flag' : `after ${place}`;
        throw badFlag(`There is a stray word ${where}.`, 'Put quotes around a value with spaces.');
      }
      this.entries.push(readEntry(words, flags));
    }
  }

  private named(name: string): Entry[] {
    return this.entries.filter(({ flag }) => mainName(flag) === name);
  }

  /** Whether it was typed. This alone does not count as honouring it. */
  holds(name: string): boolean {
    return this.named(name).length > 0;
  }

  /** The last value, likewise without honouring it. */
  peek(name: string): string | undefined {
    return this.named(name).at(-1)?.values.at(-1);
  }

  spelling(name: string): string {
    return this.named(name).at(-1)?.spelled ?? name;
  }

  /** Counts a flag as honoured when it only asks for what is done anyway. */
  accept(name: string): void {
    this.asked.add(name);
  }

  has(name: string): boolean {
    this.accept(name);
    return this.holds(name);
  }

  /** The values of every use of a flag. */
  all(name: string): string[] {
    this.accept(name);
    return this.named(name).flatMap((entry) => entry.values);
  }

  /** The last value, as in argparse. */
  read<Value>(name: string, read: Reader<Value>): Value | undefined {
    const value = this.all(name).at(-1);
    return value === undefined ? undefined : read(this.spelling(name), value);
  }

  text(name: string): string | undefined {
    return this.read(name, readText);
  }

  integer(name: string, least = 1): number | undefined {
    return this.read(name, (flag, value) => readInteger(flag, value, least));
  }

  choice<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    return this.read(name, (flag, value) => readChoice(flag, value, choices));
  }

  /** A sentence for each flag that nothing asked for, and for each that a later use replaced. */
  leftovers(): string[] {
    const sentences = this.entries.flatMap(({ flag, spelled, values }) => {
      const name = mainName(flag);
      if (flag.fate === 'idle') return [`${spelled} has no effect: ${flag.help}.`];
      if (!this.asked.has(name)) return [`${spelled} has no effect with these settings.`];
      const addsUp = flag.repeatable || flag.usage.includes('...');
      const isReplaced = !addsUp && values[0] !== this.named(name).at(-1)?.values[0];
      return isReplaced ? [`${spelled} is given more than once, and the last one wins.`] : [];
    });
    return [...new Set(sentences)];
  }
}
