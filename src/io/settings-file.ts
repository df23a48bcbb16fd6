import { createReadStream } from 'node:fs';
import { type Explanation, errorMessage, type UserError, userError } from '../core/errors.js';
import { decoderFor, unreadableFile } from './read-file.js';
import { printable } from './text.js';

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

/**
 * The content of a YAML or JSON file, however it was saved; null if it holds nothing. `what` is
 * like `config file`. An error names the line but never shows it, since it may hold a key.
 */
export async function readSettingsFile(path: string, what: string): Promise<unknown> {
  const text = await readSettingsText(path, what);
  const subject = `The ${what} ${printable(path)}`;
  rejectTypographicMarks(text, subject);

  // JSON is YAML too, and this parser, unlike JSON.parse, refuses a key that is given twice.
  const { LineCounter, parseDocument } = await import('yaml');
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    logLevel: 'error',
  });
  const [error] = document.errors;
  if (error !== undefined) {
    const { line, col } = lineCounter.linePos(error.pos[0]);
    throw badFile({
      problem: `${subject} is not valid YAML or JSON at line ${line}, column ${col}.`,
      evidence:
        error.code === 'MULTIPLE_DOCS'
          ? 'A second document starts there'
          : printable(error.message.replace(/: .*/s, '')),
      fix: 'Correct that line.',
    });
  }
  try {
    return document.toJS();
  } catch (cause) {
    throw badFile({
      problem: `${subject} has an alias that cannot be followed.`,
      evidence: printable(errorMessage(cause).replace(/: .*/s, '')),
      fix: 'Put quotes around a value that starts with *.',
    });
  }
}
