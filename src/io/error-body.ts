import { isJsonObject, tryParseJson } from '../core/json.js';

/** FastAPI's list of validation errors, as a sentence. Its `input` may echo a whole prompt. */
function describeValidation(errors: readonly unknown[]): string | null {
  const parts = errors.filter(isJsonObject).map((error) => {
    const [place, ...path] = Array.isArray(error.loc) ? error.loc : [];
    const where = path.length > 0 ? ` "${path.join('.')}" in the ${place}` : ` the ${place}`;
    return place === undefined ? String(error.msg) : `${error.msg}:${where}`;
  });
  return parts.length > 0 ? parts.join('; ') : null;
}

/** The message of a parsed error, in any of the shapes that servers use; null if none fits. */
export function errorText(value: unknown): string | null {
  if (typeof value === 'string') return value === '' ? null : value;
  if (!isJsonObject(value)) return null;
  if (Array.isArray(value.detail)) return describeValidation(value.detail);
  return errorText(value.error) ?? errorText(value.message) ?? errorText(value.detail);
}

/** The message in an error body: JSON, JSON framed as an event, or else the text itself. */
export function errorBodyText(body: string): string {
  const json = tryParseJson(body) ?? tryParseJson(/^data:(.*)/.exec(body)?.[1] ?? '');
  return errorText(json) ?? body;
}
