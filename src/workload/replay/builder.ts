import { stringify } from 'lossless-json';
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { TOOLS_ROLE } from '../../core/tools.js';
import type { Message, VerbatimBody } from '../../core/turn.js';
import type { RowTime } from '../dataset/columns.js';
import { hasLargeInteger } from '../dataset/row-json.js';
import { BadRow, quoted, type RowPlace } from '../dataset/table.js';
import { toolsMessage } from '../dataset/tools.js';
import {
  holdsSomething,
  kindByName,
  type ReportUnsent,
  type UnsentPart,
  unusedFields,
} from '../dataset/unsent.js';
import type { TextSegment } from '../sessions/script.js';
import { checkSession, SESSION_LIMITS } from '../sessions/validate.js';
import type { RecordedMessage, RecordedSession, RecordedStep } from './recorded.js';

/** Collects one session. A history that many requests repeat is kept once. */
export class SessionBuilder {
  readonly unsent: UnsentPart[] = [];
  /** When the session started, if the file says. */
  time: RowTime | null = null;
  /** With `--verbatim`, the body of each step. */
  readonly verbatim: VerbatimBody[] = [];
  tenant: string | undefined;
  sharesIds = true;
  answer: number | undefined;

  private readonly texts: Message[] = [];
  private readonly messages: RecordedMessage[] = [];
  private readonly steps: RecordedStep[] = [];
  private readonly stepPlaces: RowPlace[] = [];
  private readonly textIndexes = new Map<string, number>();
  private readonly messageIndexes = new Map<string, number>();
  private ownSegments = 0;

  constructor(
    /** The row that is being read, which an error names. */
    public place: RowPlace,
    private readonly describePlace: (place: RowPlace) => string,
  ) {}

  get where(): string {
    return this.describePlace(this.place);
  }

  /** Keeps a text without putting it in a prompt, and returns its index. */
  text(message: Message): number {
    const key = JSON.stringify(message);
    const index = this.textIndexes.get(key) ?? this.texts.push(message) - 1;
    this.textIndexes.set(key, index);
    return index;
  }

  /** Adds a message of the file after `parent`, unless it is there already. */
  append(parent: number | null, message: Message, replyTo?: number): number {
    const stored = this.text(message);
    const key = `${parent} ${stored}`;
    const index =
      this.messageIndexes.get(key) ?? this.add({ parent, role: message.role, stored, replyTo });
    this.messageIndexes.set(key, index);
    return index;
  }

  /** Returns the last message. */
  appendAll(parent: number | null, messages: readonly Message[]): number {
    let last = parent;
    for (const message of messages) last = this.append(last, message);
    if (last === null || last === parent) throw new BadRow('a request has no message');
    return last;
  }

  /** The start of a prompt with the tools that the field `name` defines; null without any. */
  tools(name: string, value: unknown): number | null {
    const [message] = toolsMessage(value, this.reporter(name));
    return message === undefined ? null : this.append(null, message);
  }

  /** A copy of the history that ends at `last`, after the result of `tools`. */
  withTools(last: number | null, tools: number | null): number | null {
    const history: RecordedMessage[] = [];
    let oldRoot: number | null = null;
    for (let at = last; at !== null; at = this.messages[at]?.parent ?? null) {
      const message = this.messages[at];
      if (message?.role === TOOLS_ROLE) oldRoot = at;
      else if (message !== undefined) history.push(message);
    }

    if (tools === oldRoot) return last;
    let parent = tools;
    for (const message of history.reverse()) parent = this.add({ ...message, parent });
    return parent;
  }

  /** Text that no other segment shares. */
  ownSegment(tokens: number): TextSegment {
    return { key: -++this.ownSegments, tokens };
  }

  /** Each segment's key is a hash id, or comes from `ownSegment`. */
  generated(
    parent: number | null,
    role: string,
    segments: readonly TextSegment[],
    callId?: string,
  ): number {
    const recorded = segments.map(({ key, tokens }) => [key, tokens] as const);
    return this.add({ parent, role, segments: recorded, callId });
  }

  /** The place in the history for a step's reply, which the file does not hold. */
  replyTo(step: number): number {
    return this.add({ parent: this.steps[step]?.last ?? null, role: 'assistant', replyTo: step });
  }

  step(step: RecordedStep): number {
    this.stepPlaces.push(this.place);
    this.steps.push(step);
    // Sessions that start one another can multiply without bound, so this cannot wait for the end.
    if (this.steps.length > SESSION_LIMITS.steps) this.check();
    return this.steps.length - 1;
  }

  /** Body fields of one request, from the field `name`. */
  body(name: string, value: unknown): JsonObject | undefined {
    if (!holdsSomething(value)) return undefined;
    if (!isJsonObject(value)) throw new BadRow(`${quoted(name)} is not an object`);
    if (hasLargeInteger(value)) this.unsent.push({ kind: 'rounded', name });
    return JSON.parse(stringify(value) ?? '');
  }

  /** Reports parts that are not sent, with `path` before their names. */
  reporter(path: string): ReportUnsent {
    return (kind, name) => this.unsent.push({ kind, name: path + name });
  }

  reportUnused(fields: JsonObject, used: readonly string[], path = ''): void {
    for (const name of unusedFields(fields, used)) this.reporter(path)(kindByName(name), name);
  }

  finish(): RecordedSession {
    const { texts, messages, steps, sharesIds, answer } = this;
    if (steps.length === 0) throw new BadRow('the session has no request');
    this.check();
    return { texts, graph: { messages, steps, sharesIds, answer } };
  }

  private add(message: RecordedMessage): number {
    return this.messages.push(message) - 1;
  }

  private check(): void {
    const where = (step: number): string => this.describePlace(this.stepPlaces[step] ?? this.place);
    checkSession({ steps: this.steps }, where);
  }
}
