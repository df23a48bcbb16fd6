/**
 * Accounts for whatever a row holds that is not sent as it stands. The readers say which fields they
 * used, and every other one is reported, so a field that nobody foresaw cannot vanish.
 */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { counted } from '../../io/text.js';
import { plainName } from './columns.js';
import { quoted } from './table.js';

/** What becomes of each kind of part, and the flag that would help. */
const OUTCOMES = {
  tools: 'not sent, as it is not a function with a name (--extra-body can add it to every request)',
  toolText: 'sent as plain text, as servers refuse a tool call or a result without the other',
  toolCall: 'not sent as a tool call, as it does not name a function',
  toolArguments: 'sent as {"input": …}, as servers refuse arguments that are not a JSON object',
  media: "not sent: media must be a user's, and a URL, base64 or the path of a media file",
  mediaSkipped: 'not sent, because of --no-dataset-media',
  mediaUncarried: 'not sent, as the back end cannot carry it (--backend openai-chat can)',
  reasoning: "not sent, and not counted in the reply's length",
  countedReasoning: "counted in the reply's length, but not sent back in the history",
  operation: 'not sent, as it is not known to be a chat or a completion',
  failed: 'not sent, as the recorded call failed',
  joined: 'a batch of inputs, sent joined as one input',
  turns: 'a list, read as turns of one conversation and not as a batch (--multi-turn sends all)',
  time: 'not replayed (--trace-speed 1 sends each row at its time)',
  pause: 'not waited for (--think-time sets the pause between turns)',
  session:
    'not used, so rows of one session are sent as unrelated requests (--dataset-field session=PATH links them)',
  turnLength: 'not used (--output-tokens sets the length for every turn)',
  rounded: 'sent rounded, as it holds a whole number above 2^53 (--verbatim sends a body exactly)',
  unasked: 'left out where no user message comes before a reply, or after an instruction',
  field: 'not sent (--dataset-column picks the prompt; --extra-body adds a field to every request)',
  label: 'not sent',
} as const;

export type UnsentKind = keyof typeof OUTCOMES;

/** Told of each part of a message that is not sent as it stands, by its path within the message. */
export type ReportUnsent = (kind: UnsentKind, path: string) => void;

export interface UnsentPart {
  readonly kind: UnsentKind;
  /** Its path in the row, such as `tools` or `messages[].name`. */
  readonly name: string;
}

export interface UnsentCount extends UnsentPart {
  readonly rows: number;
}

const KINDS_BY_NAME: readonly (readonly [RegExp, UnsentKind])[] = [
  [/^(input)?(image|audio|video)s?(url|path)?$/, 'media'],
  [/^(reasoning(content)?|thinking)$/, 'reasoning'],
  [/^(delay|thinktime)(ms|s|seconds)?$/, 'pause'],
  [/^(id|idx|index|uuid|guid|unnamed0|totaltokens|logtype)$/, 'label'],
];

/** Such as `custom_id`, `Request ID` or `rowId`, and not `valid`. */
const IDENTIFIER = /[^a-zA-Z][iI][dD]$|[a-z]I[dD]$/;

/** A file whose rows each have their own field names must not fill the memory, or the screen. */
const MAX_NAMES = 200;
const MAX_NAMES_SHOWN = 12;
const OTHER_NAMES = '…';

/** The kind of a field that no reader knows. A label is one that could not be part of a request. */
export function kindByName(name: string): UnsentKind {
  if (IDENTIFIER.test(name)) return 'label';
  const plain = plainName(name);
  return KINDS_BY_NAME.find(([pattern]) => pattern.test(plain))?.[1] ?? 'field';
}

export function holdsSomething(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  if (isJsonObject(value)) return Object.keys(value).length > 0;
  return value !== undefined && value !== null && value !== '' && value !== '[]';
}

/** The names of the fields that hold something and were not used. */
export function unusedFields(fields: JsonObject, used: readonly (string | undefined)[]): string[] {
  return Object.keys(fields).filter((name) => !used.includes(name) && holdsSomething(fields[name]));
}

/** Counts the rows that have each part. */
export class UnsentTally {
  private readonly parts = new Map<string, UnsentPart & { rows: number; lastRow: number }>();
  private row = 0;

  addRow(parts: readonly UnsentPart[]): void {
    this.row++;
    for (const part of parts) {
      const { kind } = part;
      const hasRoom = this.parts.size < MAX_NAMES || this.parts.has(`${kind} ${part.name}`);
      const name = hasRoom ? part.name : OTHER_NAMES;
      const count = this.parts.get(`${kind} ${name}`);
      if (count === undefined) {
        this.parts.set(`${kind} ${name}`, { kind, name, rows: 1, lastRow: this.row });
      } else if (count.lastRow !== this.row) {
        count.rows++;
        count.lastRow = this.row;
      }
    }
  }

  counts(): UnsentCount[] {
    return [...this.parts.values()].map(({ kind, name, rows }) => ({ kind, name, rows }));
  }
}

export function listParts(counts: readonly UnsentCount[], noun: string): string {
  const shown = counts
    .slice(0, MAX_NAMES_SHOWN)
    .map(({ name, rows }) => `${quoted(name)} in ${counted(rows, noun)}`);
  return `${shown.join(', ')}${counts.length > shown.length ? ' and others' : ''}`;
}

/** One sentence for each kind of part, labels aside; empty if all else is sent. */
export function describeUnsent(counts: readonly UnsentCount[], noun: string): string {
  const sentences = Object.entries(OUTCOMES).flatMap(([kind, outcome]) => {
    const ofKind = counts.filter((count) => count.kind === kind);
    return ofKind.length === 0 || kind === 'label'
      ? []
      : [`${listParts(ofKind, noun)}: ${outcome}.`];
  });
  return sentences.join(' ');
}
