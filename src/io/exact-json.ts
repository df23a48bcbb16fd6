/** Limits that keep a user's JSON from changing, or overflowing the stack, on its way to a server. */

export const MAX_DEPTH = 100;

/** A string, which is matched only to be skipped, or a number. */
const JSON_LITERAL = /"(?:[^"\\]+|\\.)*"|-?\d[\d.e+-]*/gi;

/** A value that contains itself is too deep as well. */
export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth >= MAX_DEPTH || Object.values(value).some((item) => isTooDeep(item, depth + 1));
}

/** Whether JSON would carry another number: a rounded integer, or null for an infinity. */
export function isInexact(value: number, typed: string): boolean {
  if (!Number.isFinite(value)) return true;
  return /^[+-]?\d+$/.test(typed) && !Number.isSafeInteger(value) && String(value) !== typed;
}

/** `json` must be valid. */
export function hasInexactNumber(json: string): boolean {
  const literals = json.match(JSON_LITERAL) ?? [];
  return literals.some((typed) => !typed.startsWith('"') && isInexact(Number(typed), typed));
}
