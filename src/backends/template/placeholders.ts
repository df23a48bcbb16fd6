import { isJsonObject } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';

export const PLACEHOLDER_NAMES = ['prompt', 'messages', 'model', 'max_tokens', 'stream'] as const;

export type Values = Readonly<Record<(typeof PLACEHOLDER_NAMES)[number], unknown>>;

const PLACEHOLDER = /\{\{\s*([\w.-]+)\s*\}\}/g;
const ONLY_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);

export function valuesOf(turn: Turn, stream: boolean): Values {
  const { prompt, messages, model, outputTokens } = turn;
  return { prompt, messages, model, max_tokens: outputTokens, stream };
}

/** The names of all the placeholders in a part of a template. */
export function placeholdersIn(part: unknown): string[] {
  if (typeof part === 'string')
    return [...part.matchAll(PLACEHOLDER)].map((match) => match[1] ?? '');
  return typeof part === 'object' && part !== null
    ? Object.values(part).flatMap(placeholdersIn)
    : [];
}

export function toText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Fills in one pass, so that nothing in a prompt is ever read as a placeholder. */
export function fillText(text: string, values: Values, write: (value: unknown) => string): string {
  return text.replace(PLACEHOLDER, (_match, name: keyof Values) => write(values[name]));
}

/**
 * Fills every string in a structure. A placeholder that stands alone keeps its value's type, and
 * is left out if it stands for an empty model name.
 */
export function fillStructure(part: unknown, values: Values): unknown {
  if (typeof part === 'string') {
    const name = ONLY_PLACEHOLDER.exec(part)?.[1] as keyof Values | undefined;
    if (name === 'model') return values.model || undefined;
    return name === undefined ? fillText(part, values, toText) : values[name];
  }
  if (Array.isArray(part)) return part.map((item) => fillStructure(item, values));
  if (!isJsonObject(part)) return part;
  return Object.fromEntries(
    Object.entries(part).map(([key, item]) => [key, fillStructure(item, values)]),
  );
}
