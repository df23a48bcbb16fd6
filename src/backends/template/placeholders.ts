import { isJsonObject } from '../../core/json.js';
import type { Turn } from '../../core/turn.js';

export const PLACEHOLDER_NAMES = ['prompt', 'messages', 'model', 'max_tokens', 'stream'] as const;

export type PlaceholderValues = Readonly<Record<(typeof PLACEHOLDER_NAMES)[number], unknown>>;

const PLACEHOLDER = /\{\{\s*([\w.-]+)\s*\}\}/g;
const ONLY_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);

export function valuesOf(turn: Turn, stream: boolean): PlaceholderValues {
  const { prompt, messages, model, outputTokens } = turn;
  return { prompt, messages, model, max_tokens: outputTokens, stream };
}

export function placeholdersIn(node: unknown): string[] {
  if (typeof node === 'string')
    return [...node.matchAll(PLACEHOLDER)].map((match) => match[1] ?? '');
  return typeof node === 'object' && node !== null
    ? Object.values(node).flatMap(placeholdersIn)
    : [];
}

/** The text around the placeholders. */
export function literalParts(text: string): string[] {
  return text.replace(PLACEHOLDER, '\0').split('\0');
}

export function toText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Fills in one pass, so that nothing in a prompt is ever read as a placeholder. */
export function fillText(
  text: string,
  values: PlaceholderValues,
  format: (value: unknown) => string,
): string {
  return text.replace(PLACEHOLDER, (_match, name: keyof PlaceholderValues) => format(values[name]));
}

/**
 * Fills every string in a structure. A placeholder that stands alone keeps its value's type, and
 * is left out if it stands for an empty model name.
 */
export function fillStructure(node: unknown, values: PlaceholderValues): unknown {
  if (typeof node === 'string') {
    const name = ONLY_PLACEHOLDER.exec(node)?.[1] as keyof PlaceholderValues | undefined;
    if (name === 'model') return values.model || undefined;
    return name === undefined ? fillText(node, values, toText) : values[name];
  }
  if (Array.isArray(node)) return node.map((item) => fillStructure(item, values));
  if (!isJsonObject(node)) return node;
  return Object.fromEntries(
    Object.entries(node).map(([key, item]) => [key, fillStructure(item, values)]),
  );
}
