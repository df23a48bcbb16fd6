/** Finds the images, audio and video in a dataset's row. It reads no file. */
import { isJsonObject, type JsonObject, listOf } from '../../core/json.js';
import type { MediaPart, Message } from '../../core/turn.js';
import { plainName } from '../dataset/columns.js';
import { parseRowJson } from '../dataset/row-json.js';
import { BadRow, quoted } from '../dataset/table.js';

type Kind = MediaPart['kind'];

/** `written` is the text with its markers, for when the items that replaced them are not sent. */
export type MarkedMessage = Message & { readonly written?: string };

const EXTENSIONS: Readonly<Record<Kind, RegExp>> = {
  image: /\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|avif|heic)$/i,
  audio: /\.(wav|mp3|mpga|flac|og[ga]|opus|m4a|aac|aiff?|webm|mp4)$/i,
  video: /\.(mp4|m4v|mov|mkv|webm|avi|mpe?g)$/i,
};
const KINDS = Object.keys(EXTENSIONS) as Kind[];
/** A column's or a part's name, without punctuation. */
const NAMED_KIND = /^(?:input)?(image|audio|video)s?(?:file)?(?:urls?|paths?|s|base64)?$/;
/** The columns of Hugging Face's media folders and of Common Voice. Their values show the kind. */
const FILE_COLUMN = /^(filename|path)$/;
const ADDRESS = /^(data:|[a-z][a-z\d+]+:\/\/)/i;
/** How JPEG, PNG, GIF, RIFF, MP3, FLAC and Ogg files begin. */
const BASE64_START = /^(\/9j\/|iVBORw|R0lGOD|UklGR|SUQz|ZkxhQ|T2dnUw)[^.]*$/;
const MAX_PATH_CHARACTERS = 4096;
const VALUE_FIELDS = ['bytes', 'data', 'url', 'uri', 'src', 'path', 'content'];
const MARKER = /\n?<(image|audio|video)>\n?/g;

function kindNamed(name: string): Kind | undefined {
  return NAMED_KIND.exec(plainName(name))?.[1] as Kind | undefined;
}

function isBase64(text: string): boolean {
  return text.length > MAX_PATH_CHARACTERS || BASE64_START.test(text);
}

/** `value` is an address, base64, a path, or an object that holds one of them. */
function readItem(kind: Kind, value: unknown): MediaPart | null {
  const fields = isJsonObject(value) ? value : { url: value };
  const given = VALUE_FIELDS.map((name) => fields[name]).find((it) => it && typeof it === 'string');
  if (typeof given !== 'string') return null;

  const text = given.trim();
  const part = { kind, ...(typeof fields.detail === 'string' && { detail: fields.detail }) };
  if (ADDRESS.test(text)) return { ...part, url: text };
  // The type is found from the bytes when they are loaded.
  const isData = given === fields.bytes || given === fields.data || isBase64(text);
  if (isData) return { ...part, url: `data:;base64,${text}` };
  return { ...part, url: '', source: { from: 'file', path: text.replaceAll('\\', '/') } };
}

function kindOfPart(part: unknown): Kind | undefined {
  if (!isJsonObject(part)) return undefined;
  // OpenTelemetry's parts are of the types `blob` and `uri`, and have a `modality`.
  const name = part.modality ?? part.type ?? Object.keys(part)[0];
  return typeof name === 'string' && name !== 'text' ? kindNamed(name) : undefined;
}

export function isMediaPart(part: unknown): boolean {
  return kindOfPart(part) !== undefined;
}

/** A part without data is a place for an item of the row's own list, and becomes a marker. */
function readPart(part: JsonObject): MediaPart | string {
  const kind = kindOfPart(part) as Kind;
  const holder = Object.keys(part).find((name) => kindNamed(name) === kind && part[name]);
  const item = readItem(kind, holder === undefined ? (part.source ?? part) : part[holder]);
  if (item === null && (holder ?? part.source ?? part.file_id)) {
    throw new BadRow(`a part of the type ${quoted(part.type ?? kind)} has no URL, path or data`);
  }
  if (item === null) return `<${kind}>`;
  return typeof part.detail === 'string' ? { ...item, detail: part.detail } : item;
}

/** Joins texts with line breaks, and notes where among them each item of media stands. */
function joinPieces(pieces: readonly (string | MediaPart)[]): Pick<Message, 'content' | 'media'> {
  const texts: string[] = [];
  const placed: [MediaPart, number][] = [];
  let length = 0;
  for (const piece of pieces) {
    if (typeof piece !== 'string') placed.push([piece, length]);
    else if (piece !== '') length += piece.length + Number(texts.push(piece) > 1);
  }
  const media = placed.map(([part, at]) => ({ ...part, textAfter: length - at }));
  return { content: texts.join('\n'), ...(media.length > 0 && { media }) };
}

/** A message's parts, of which some are media. `textOf` reads any other. */
export function readMixedParts(
  parts: readonly unknown[],
  textOf: (part: unknown) => string,
): Pick<Message, 'content' | 'media'> {
  return joinPieces(
    parts.map((part) => (isJsonObject(part) && isMediaPart(part) ? readPart(part) : textOf(part))),
  );
}

/** A table's cell holds a list as JSON, or as Python prints one. */
function itemsIn(value: unknown): readonly unknown[] {
  const isList = typeof value === 'string' && value.startsWith('[');
  const list = isList ? (parseRowJson(value) ?? parseRowJson(value.replaceAll("'", '"'))) : value;
  return listOf(list ?? undefined);
}

/** Empty unless the field holds media. An `image` may also be a container's, or a caption. */
function readField(name: string, value: unknown): MediaPart[] {
  const named = kindNamed(name);
  if (named === undefined && !FILE_COLUMN.test(plainName(name))) return [];

  const parts = itemsIn(value).map((item) => {
    const kind = named ?? KINDS.find((it) => EXTENSIONS[it].test(String(item)));
    const part = kind && readItem(kind, item);
    const isOther = part?.source?.from === 'file' && !EXTENSIONS[part.kind].test(part.source.path);
    return isOther ? null : part;
  });
  return parts.every((part) => part) ? (parts as MediaPart[]) : [];
}

const isMediaName = new Map<string, boolean>();

/** Rows repeat their names, and most have no media. */
function mayHoldMedia(name: string): boolean {
  const known = isMediaName.get(name);
  if (known !== undefined) return known;
  const may = kindNamed(name) !== undefined || FILE_COLUMN.test(plainName(name));
  if (isMediaName.size < 1000) isMediaName.set(name, may);
  return may;
}

/** The media in the fields of a row or a message, and its other fields. Null if it has none. */
export function takeMedia(
  fields: JsonObject,
  except: string | null = null,
): { media: MediaPart[]; rest: JsonObject } | null {
  const names = Object.keys(fields).filter((name) => name !== except && mayHoldMedia(name));
  if (names.length === 0) return null;
  const found = names
    .map((name) => ({ name, media: readField(name, fields[name]) }))
    .filter(({ media }) => media.length > 0);
  if (found.length === 0) return null;

  // Beside an `audio` column, `path` only says where the same clip came from.
  const named = found.filter(({ name }) => kindNamed(name) !== undefined);
  const rest = Object.entries(fields).filter(([name]) => !found.some((it) => it.name === name));
  const media = (named.length > 0 ? named : found).flatMap((it) => it.media);
  return { media, rest: Object.fromEntries(rest) };
}

/** Replaces each marker such as `<image>` with the next item of its kind, which leaves `unplaced`. */
function fillMarkers(message: Message, unplaced: MediaPart[]): Message {
  if (message.role !== 'user' || message.media !== undefined) return message;
  const pieces: (string | MediaPart)[] = [];
  let start = 0;
  for (const match of message.content.matchAll(MARKER)) {
    const next = unplaced.findIndex(({ kind }) => kind === match[1]);
    if (next === -1) continue;
    pieces.push(message.content.slice(start, match.index), ...unplaced.splice(next, 1));
    start = match.index + match[0].length;
  }
  return { ...message, ...joinPieces([...pieces, message.content.slice(start)]) };
}

/**
 * Puts a row's media at the markers in its messages, and the rest after its first prompt. `fields`
 * are those that the messages were read from. They tell the file's own markers from added ones.
 */
export function placeMedia(
  messages: readonly Message[],
  media: readonly MediaPart[],
  fields: JsonObject = {},
): MarkedMessage[] {
  const unplaced = [...media];
  let hasOwnMarkers: boolean | undefined;
  const filled = messages.map((message) => {
    const placed = fillMarkers(message, unplaced);
    if (placed.content === message.content) return placed;
    hasOwnMarkers ??= JSON.stringify(fields).search(MARKER) >= 0;
    return hasOwnMarkers ? { ...placed, written: message.content } : placed;
  });
  const first = filled.findIndex(({ role }) => role === 'user');
  const asked = filled[first];
  if (unplaced.length === 0) return filled;
  if (asked === undefined) throw new BadRow('it has media, but no message from a user');
  return filled.with(first, { ...asked, media: [...(asked.media ?? []), ...unplaced] });
}
