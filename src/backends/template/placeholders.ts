import type { Backend } from '../../core/backend.js';
import { type BatchTask, inputsOf, rankingOf } from '../../core/batch.js';
import { isJsonObject, listOf } from '../../core/json.js';
import { mediaOf, requireInline } from '../../core/media.js';
import type { MediaPart, Turn } from '../../core/turn.js';

const PLACEHOLDER = /\{\{\s*(row\.[^{}]*[^{}\s]|[\w.-]+)\s*\}\}/g;
const ONLY_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);
const COLUMN_PREFIX = 'row.';

type MediaKind = MediaPart['kind'];

interface Placeholder {
  /** Whether it holds the request's content, as opposed to a setting. */
  readonly isContent?: true;
  readonly media?: MediaKind;
  readonly task?: BatchTask;
  value(turn: Turn, stream: boolean): unknown;
}

const asUrl = (part: MediaPart): string => part.url;
const asBase64 = (part: MediaPart): string => requireInline(part).base64;

function allMedia(media: MediaKind, format: (part: MediaPart) => string) {
  const value = (turn: Turn): string[] =>
    mediaOf(turn)
      .filter(({ kind }) => kind === media)
      .map(format);
  return { isContent: true, media, value } as const;
}

function oneMedium(media: MediaKind, format: (part: MediaPart) => string): Placeholder {
  const all = allMedia(media, format);
  const value = (turn: Turn): string | undefined => {
    const values = all.value(turn);
    if (values.length <= 1) return values[0];
    throw new Error(
      `The template has a place for one ${media}, and the request has ${values.length}.`,
    );
  };
  return { ...all, value };
}

const PLACEHOLDERS: Readonly<Record<string, Placeholder>> = {
  prompt: { isContent: true, value: (turn) => turn.prompt },
  messages: {
    isContent: true,
    value: (turn) => turn.messages.map(({ role, content }) => ({ role, content })),
  },
  model: { value: (turn) => turn.model },
  max_tokens: { value: (turn) => turn.outputTokens },
  stream: { value: (_turn, stream) => stream },
  inputs: { isContent: true, task: 'embeddings', value: (turn) => listOf(inputsOf(turn)) },
  query: { isContent: true, task: 'rerank', value: (turn) => rankingOf(turn).query },
  documents: { isContent: true, task: 'rerank', value: (turn) => rankingOf(turn).documents },
  image: oneMedium('image', asUrl),
  image_base64: oneMedium('image', asBase64),
  images: allMedia('image', asUrl),
  images_base64: allMedia('image', asBase64),
  audio: oneMedium('audio', asUrl),
  audio_base64: oneMedium('audio', asBase64),
  video: oneMedium('video', asUrl),
};

export const PLACEHOLDER_NAMES = Object.keys(PLACEHOLDERS);

export type PlaceholderValues = Readonly<Record<string, unknown>>;

function columnOf(name: string): string | undefined {
  return name.startsWith(COLUMN_PREFIX) ? name.slice(COLUMN_PREFIX.length) : undefined;
}

/** Undefined for a name that is not a placeholder's. */
export function placeholderNamed(name: string): Placeholder | undefined {
  const column = columnOf(name);
  if (column !== undefined) return { isContent: true, value: (turn) => turn.columns?.[column] };
  return Object.hasOwn(PLACEHOLDERS, name) ? PLACEHOLDERS[name] : undefined;
}

export function valuesOf(names: readonly string[], turn: Turn, stream: boolean): PlaceholderValues {
  return Object.fromEntries(
    names.map((name) => [name, placeholderNamed(name)?.value(turn, stream)]),
  );
}

/** What a template with these placeholders asks of the workload. */
export function needsOf(names: readonly string[]): Pick<Backend, 'carries' | 'task' | 'columns'> {
  const used = names.flatMap((name) => placeholderNamed(name) ?? []);
  return {
    carries: used.flatMap(({ media }) => media ?? []),
    task: used.find(({ task }) => task !== undefined)?.task,
    columns: names.flatMap((name) => columnOf(name) ?? []),
  };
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
  return text.replace(PLACEHOLDER, (_match, name: string) => format(values[name] ?? ''));
}

/**
 * Fills every string in a structure. A placeholder that stands alone keeps its value's type, and
 * is left out if it stands for an empty model name.
 */
export function fillStructure(node: unknown, values: PlaceholderValues): unknown {
  if (typeof node === 'string') {
    const name = ONLY_PLACEHOLDER.exec(node)?.[1];
    if (name === 'model') return values.model || undefined;
    return name === undefined ? fillText(node, values, toText) : values[name];
  }
  if (Array.isArray(node)) return node.map((item) => fillStructure(item, values));
  if (!isJsonObject(node)) return node;
  return Object.fromEntries(
    Object.entries(node).map(([key, item]) => [key, fillStructure(item, values)]),
  );
}
