/** Parses a row's JSON within a limit on nesting, keeping large whole numbers exact as bigints. */
import { parse } from 'lossless-json';
import { tryParseJson } from '../../core/json.js';
import { BadRow } from './table.js';

const MAX_DEPTH = 200;

/** Whether a value holds a whole number that a double may not hold exactly. Checks its depth too. */
export function hasLargeInteger(value: unknown, depth = 1): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint';
  if (depth > MAX_DEPTH) {
    throw new BadRow(`it is nested more than ${MAX_DEPTH} levels deep, the limit`);
  }

  let isFound = false;
  for (const inner of Array.isArray(value) ? value : Object.values(value)) {
    if (hasLargeInteger(inner, depth + 1)) isFound = true;
  }
  return isFound;
}

function parseNumber(digits: string): number | bigint {
  const number = Number(digits);
  return Number.isSafeInteger(number) || !/^-?\d+$/.test(digits) ? number : BigInt(digits);
}

/** Undefined if the text is not JSON. Only a row that needs it goes through the slower parser. */
export function parseRowJson(text: string): unknown {
  const value = tryParseJson(text);
  if (!hasLargeInteger(value)) return value;
  return parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}
