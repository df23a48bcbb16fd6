import { createReadStream } from 'node:fs';
import { type Explanation, type UserError, userError } from '../core/errors.js';
import { decoderFor, unreadableFile } from './read-file.js';
import { printable } from './text.js';
import type { Settings } from './yaml.js';

const MAX_SETTINGS_BYTES = 1024 * 1024;

function badFile(explanation: Explanation): UserError {
  return userError('bad-settings-file', explanation);
}

/** Reads as a stream, so that a pipe works and a huge file is refused at once. */
async function readSettingsText(path: string, what: string): Promise<string> {
  const chunks: Buffer[] = await createReadStream(path, { end: MAX_SETTINGS_BYTES })
    .toArray()
    .catch((error: unknown) => {
      throw unreadableFile(path, what, error);
    });
  const bytes = Buffer.concat(chunks);
  const subject = `The ${what} ${printable(path)}`;
  if (bytes.length > MAX_SETTINGS_BYTES) {
    throw badFile({
      problem: `${subject} is larger than 1 MiB, which is the limit for settings.`,
      fix: 'Check that it is the file you meant.',
    });
  }
  const { decoder } = await decoderFor(bytes);
  const text = decoder.write(bytes) + (decoder.end() ?? '');
  if (!text.includes('\0')) return text.replace(/\r\n?/g, '\n');
  throw badFile({
    problem: `${subject} is not text, or is UTF-32.`,
    fix: 'Give a YAML or JSON file, saved as UTF-8.',
  });
}

/** Curly quotes and no-break spaces from a word processor are valid YAML, but silently change keys and values. */
const TYPOGRAPHIC_MARK = /^[^#"'\n]*?(?:^ *\u00a0|:\u00a0|(?:^|[:,[{-]) *[“”‘’„])/m;

function rejectTypographicMarks(text: string, subject: string): void {
  const found = TYPOGRAPHIC_MARK.exec(text);
  if (found === null) return;
  const line = text.slice(0, found.index).split('\n').length;
  const isSpace = found[0].endsWith('\u00a0');
  throw badFile({
    problem: `${subject} has ${isSpace ? 'a no-break space' : 'a curly quote'} on line ${line}.`,
    fix: `Type ${isSpace ? 'a plain space' : 'straight quotes'} there.`,
  });
}

/** A YAML or JSON file, however it was saved. `what` is like `config file`. */
export async function readSettings(path: string, what: string): Promise<Settings> {
  const text = await readSettingsText(path, what);
  const subject = `The ${what} ${printable(path)}`;
  rejectTypographicMarks(text, subject);

  const { parseSettings } = await import('./yaml.js');
  return parseSettings(text, subject);
}

/** The content of a file whose values are passed on as JSON; null if it holds nothing. */
export async function readSettingsFile(path: string, what: string): Promise<unknown> {
  return (await readSettings(path, what)).asTyped(() => false);
}
