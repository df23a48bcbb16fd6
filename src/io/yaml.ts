/** Parses YAML or JSON settings. An error names the line but never shows it, since it may hold a key. */
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  LineCounter,
  type Node,
  parseDocument,
  visit,
  type YAMLMap,
} from 'yaml';
import { errorMessage, type UserError, userError } from '../core/errors.js';
import { isJsonObject } from '../core/json.js';
import { isInexact, isTooDeep, MAX_DEPTH } from './exact-json.js';
import { formatNumber, printable } from './text.js';

const MAX_VALUES = 50_000;
/** The parser searches the whole document for each alias. */
const MAX_ALIASES = 1000;
const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep, which is the limit`;
const CHECK_FILE = 'Check that it is the file you meant.';
const SCRIPT_COMMENT = 'has a // or /* comment';
const COMMENT_FIX = 'Remove it, or start it with #.';

/** Whether the value under these keys is text. A list's items have their index as a key. */
type IsText = (keys: readonly string[]) => boolean;

export interface Settings {
  /** As YAML reads it, where `3.10` is the number 3.1. Null if the file holds nothing. */
  readonly plain: unknown;
  /** The same, but text that YAML would respell, such as `3.10`, `007` or `True`, stays as typed. */
  asTyped(isText: IsText): unknown;
}

type Refuse = (fault: string, fix: string, at?: Node) => UserError;

/** Keys are text. The parser's own search for a repeated key takes quadratic time. */
function checkKeys(map: YAMLMap, refuse: Refuse): void {
  const seen = new Set<string>();
  for (const { key, value } of map.items) {
    if (!isScalar(key) || key.source === undefined || typeof key.value === 'symbol') continue;
    if (seen.has(key.source)) throw refuse('has a key for the second time', 'Keep one.', key);
    // `{a:1}` and `{a: 1,5}` are valid YAML, with the keys "a:1" and "5".
    if (map.flow && value === null && /:|^\d+$/.test(key.source)) {
      throw refuse(
        'has a key without a value',
        'Put a space after a colon, and no comma in a number.',
        key,
      );
    }
    seen.add(key.source);
    key.value = key.source;
  }
}

/** YAML would read a JavaScript comment as a part of the key or value beside it. */
function isScriptComment(node: Node): boolean {
  return isScalar(node) && node.type === 'PLAIN' && /(^|\s)\/[/*]/.test(node.source ?? '');
}

function checkNodes(document: Document, refuse: Refuse): void {
  const isJson = isMap(document.contents) && document.contents.flow === true;
  let values = 0;
  let aliases = 0;
  visit(document, {
    Node(place, node, ancestors) {
      if (place !== 'key' && ++values > MAX_VALUES) {
        throw refuse(`has more than the limit of ${formatNumber(MAX_VALUES)} values`, CHECK_FILE);
      }
      // A level of a mapping is two ancestors: the mapping and its pair.
      if (ancestors.length > 2 * MAX_DEPTH + 1) throw refuse(TOO_DEEP, CHECK_FILE);
      if (isJson && isScriptComment(node)) throw refuse(SCRIPT_COMMENT, COMMENT_FIX, node);
      if (isMap(node)) checkKeys(node, refuse);
      if (!isAlias(node)) return;

      if (++aliases > MAX_ALIASES) {
        throw refuse(`has more than the limit of ${formatNumber(MAX_ALIASES)} aliases`, CHECK_FILE);
      }
      const target = node.resolve(document);
      if (target === undefined) {
        throw refuse(
          'has an alias without an anchor',
          'Put quotes around a value that starts with *.',
          node,
        );
      }
      if (ancestors.some((ancestor) => isNode(ancestor) && ancestor === target)) {
        throw refuse('has an alias to a value that contains it', 'Write the value out.', node);
      }
    },
  });
}

function toValue(document: Document, refuse: Refuse): unknown {
  try {
    return document.toJS();
  } catch (cause) {
    const reason = printable(errorMessage(cause).replace(/: .*/s, ''));
    throw refuse(`has aliases that cannot be expanded (${reason})`, 'Write their values out.');
  }
}

/** Makes each number and boolean of the document the text that was typed for it. */
function restoreSpellings(document: Document): void {
  visit(document, {
    Scalar(_, scalar) {
      const isRespelled = typeof scalar.value === 'number' || typeof scalar.value === 'boolean';
      if (isRespelled || scalar.value instanceof Date) scalar.value = scalar.source;
    },
  });
}

/** `plain` and `spelled` have one shape, with aliases expanded, and differ only in their scalars. */
function combine(plain: unknown, spelled: unknown, isText: IsText, refuse: Refuse): unknown {
  const choose = (value: unknown, typed: unknown, keys: readonly string[]): unknown => {
    if (Array.isArray(value) && Array.isArray(typed)) {
      return value.map((item, index) => choose(item, typed[index], [...keys, String(index)]));
    }
    if (isJsonObject(value) && isJsonObject(typed)) {
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, choose(item, typed[key], [...keys, key])]),
      );
    }

    if (typeof typed !== 'string' || String(value) === typed) return value;
    if (isText(keys)) return typed;
    if (typeof value !== 'number' || !isInexact(value, typed)) return value;
    throw refuse(
      `has a number that cannot be kept exactly, under ${printable(keys.join('.'), 100)}`,
      'Use one of up to 15 digits, or put quotes around it to make it text.',
    );
  };
  return choose(plain, spelled, []);
}

function checkSyntax(document: Document, lines: LineCounter, subject: string): void {
  // An unknown tag, such as !secret, is only a warning to the parser, which then drops it.
  const error =
    document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (error === undefined) return;

  const reasons: Partial<Record<typeof error.code, string>> = {
    MULTIPLE_DOCS: 'A second document starts there',
    RESOURCE_EXHAUSTION: `It ${TOO_DEEP}`,
    TAG_RESOLVE_FAILED: 'A tag is not known. A value that starts with ! needs quotes',
  };
  const { line, col } = lines.linePos(error.pos[0]);
  throw userError('bad-settings-file', {
    problem: `${subject} is not valid YAML or JSON at line ${line}, column ${col}.`,
    evidence: reasons[error.code] ?? printable(error.message.replace(/: .*/s, '')),
    fix: 'Correct that line.',
  });
}

/** JSON is YAML too. `subject` is like `The config file run.yaml`. */
export function parseSettings(text: string, subject: string): Settings {
  const lineCounter = new LineCounter();
  const refuse: Refuse = (fault, fix, at) => {
    const place = at?.range ? ` on line ${lineCounter.linePos(at.range[0]).line}` : '';
    return userError('bad-settings-file', { problem: `${subject} ${fault}${place}.`, fix });
  };

  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    uniqueKeys: false,
    logLevel: 'error',
  });
  if (/^\s*```/.test(text)) throw refuse('starts with a Markdown fence', 'Remove its ``` lines.');
  if (document.errors.length > 0 && /^\s*\/[/*]/.test(text))
    throw refuse(SCRIPT_COMMENT, COMMENT_FIX);
  checkSyntax(document, lineCounter, subject);
  checkNodes(document, refuse);

  const plain = toValue(document, refuse);
  if (isTooDeep(plain)) throw refuse(TOO_DEEP, CHECK_FILE);
  restoreSpellings(document);
  const spelled = toValue(document, refuse);
  return { plain, asTyped: (isText) => combine(plain, spelled, isText, refuse) };
}
