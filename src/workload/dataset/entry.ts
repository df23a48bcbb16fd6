/** A row's index entry: everything but its text, encoded as a sequence of numbers. */
import { crc32 } from 'node:zlib';
import { messageText } from '../../core/tools.js';
import type { Message } from '../../core/turn.js';
import { estimateTokens } from '../sessions/script.js';
import { ROLES } from './messages.js';
import { type Row, SEND_MODES } from './row.js';
import type { ByteRange } from './table.js';

/**
 * A row's first prompt is fingerprinted in blocks, to estimate the prefix it shares with other
 * rows.
 */
export const FINGERPRINT_CHARACTERS = 128;
const MAX_FINGERPRINTS = 512;
const NONE = -1;

interface MessageEntry {
  readonly role: string;
  readonly characters: number;
  /** Its length in tokens without a tokenizer. */
  readonly estimate: number;
  /** Empty for a message after the first prompt. */
  readonly fingerprints: readonly number[];
}

/** Where a row's text is: in the dataset itself, or copied into the index. */
export interface TextLocation extends ByteRange {
  readonly isCopy: boolean;
  /** The index of its first message among all of the dataset's messages. */
  readonly firstMessage: number;
}

export interface IndexEntry
  extends Pick<Row, 'sendMode' | 'inputTokens' | 'outputTokens' | 'hashIds'> {
  /** An index into the list of model names. */
  readonly model: number | null;
  /** An index into the list of tenants. */
  readonly tenant: number | null;
  readonly session: number | null;
  readonly text: TextLocation | null;
  readonly messages: readonly MessageEntry[];
  /** Where the index has a session's graph, as JSON. */
  readonly graph?: ByteRange;
}

function fingerprintsOf(text: string): number[] {
  const count = Math.min(MAX_FINGERPRINTS, Math.ceil(text.length / FINGERPRINT_CHARACTERS));
  return Array.from({ length: count }, (_, block) => {
    const start = block * FINGERPRINT_CHARACTERS;
    return crc32(
      text.slice(start, block === count - 1 ? undefined : start + FINGERPRINT_CHARACTERS),
    );
  });
}

function encodeMessage(message: Message, isFingerprinted: boolean): number[] {
  const content = messageText(message);
  const fingerprints = isFingerprinted ? fingerprintsOf(content) : [];
  const estimate = Math.max(1, Math.round(estimateTokens(content)));
  const code = (ROLES as readonly string[]).indexOf(message.role);
  return [code, content.length, estimate, fingerprints.length, ...fingerprints];
}

export function encodeEntry(
  row: Row,
  { model, tenant }: Pick<IndexEntry, 'model' | 'tenant'>,
  text: TextLocation | null,
  graph?: ByteRange,
): number[] {
  const head = [
    SEND_MODES.indexOf(row.sendMode),
    row.outputTokens ?? NONE,
    model ?? NONE,
    tenant ?? NONE,
    row.session ?? NONE,
  ];
  if (text === null) return head.concat(row.inputTokens ?? NONE, row.hashIds.length, row.hashIds);

  const asked = row.messages.findIndex((message) => message.role === 'user');
  const isWhole = row.sendMode !== 'conversation';
  return head.concat(
    [text.offset, text.length, Number(text.isCopy), text.firstMessage, row.messages.length],
    row.messages.flatMap((message, at) => encodeMessage(message, isWhole || at <= asked)),
    graph === undefined ? [] : [graph.offset, graph.length],
  );
}

/** `next` gives the entry's numbers one by one. */
export function decodeEntry(next: () => number): IndexEntry {
  const optional = (): number | null => {
    const number = next();
    return number === NONE ? null : number;
  };
  const list = <Item>(read: () => Item): Item[] => {
    const items: Item[] = [];
    for (let left = next(); left > 0; left--) items.push(read());
    return items;
  };

  const sendMode = SEND_MODES[next()] ?? 'lengths';
  const [outputTokens, model, tenant, session] = [optional(), optional(), optional(), optional()];
  if (sendMode === 'lengths') {
    const [inputTokens, hashIds] = [optional(), list(next)];
    return {
      sendMode,
      outputTokens,
      model,
      tenant,
      session,
      inputTokens,
      hashIds,
      text: null,
      messages: [],
    };
  }
  const text = { offset: next(), length: next(), isCopy: next() === 1, firstMessage: next() };
  const messages = list(() => ({
    role: ROLES[next()] ?? 'user',
    characters: next(),
    estimate: next(),
    fingerprints: list(next),
  }));
  const graph = sendMode === 'session' ? { offset: next(), length: next() } : undefined;
  const content = { tenant, text, messages, graph };
  return { sendMode, outputTokens, model, session, inputTokens: null, hashIds: [], ...content };
}
