import { messageText, TOOLS_ROLE, toolsText } from '../../core/tools.js';
import type { Message, ToolDefinition } from '../../core/turn.js';
import type { DatasetSpec } from '../../core/workload.js';
import { cacheName, readCached, writeCached } from '../cache-file.js';
import type { ToolForm } from '../fit.js';
import type { Sizer } from '../tokenizer/sizer.js';
import type { TokenCounter } from '../tokenizer/tokenizer.js';
import { type DatasetIndex, readingKey } from './dataset-index.js';
import type { IndexEntry } from './entry.js';

/** Maps `message:tokens` to the number of leading characters that make that many tokens. */
type Cuts = Record<string, number>;

/** Never splits a surrogate pair. */
function startOf(text: string, characters: number): string {
  return text.slice(0, characters).replace(/[\ud800-\udbff]$/, '');
}

function longestStart(text: string, tokens: number, count: TokenCounter): number {
  let fits = 1;
  let over = text.length + 1;
  while (over - fits > 1) {
    const middle = Math.floor((fits + over) / 2);
    if (count(startOf(text, middle)) <= tokens) fits = middle;
    else over = middle;
  }
  return fits;
}

function inForm(message: Message, form: ToolForm): Message {
  if (form === 'text') return { role: 'user', content: messageText(message) };
  if (form === 'template' || message.role !== TOOLS_ROLE) return message;
  const tools: ToolDefinition[] = JSON.parse(message.content);
  const content = toolsText(tools.map((tool) => ({ ...tool, strict: tool.strict ?? false })));
  return { ...message, content };
}

/**
 * Token lengths of a dataset's messages. Without a tokenizer they are estimates. With one, only the
 * messages that a run uses are counted, and the counts are cached.
 */
export class MessageLengths {
  /** 0 where not yet counted. */
  private readonly counts: Uint32Array | null = null;
  private readonly cuts: Cuts = {};
  private readonly name: string = '';
  private isChanged = false;

  constructor(
    private readonly index: DatasetIndex,
    dataset: DatasetSpec,
    private sizer: Sizer | null,
    private readonly toolForm: ToolForm,
  ) {
    if (sizer === null) return;
    const counter = toolForm === 'text' ? sizer.digest : `${toolForm} ${sizer.identity}`;
    this.name = cacheName('counts', [index.facts.digest, ...readingKey(dataset), counter]);
    this.counts = new Uint32Array(index.facts.messages);
    const saved = readCached<Cuts>(this.name);
    if (saved?.payload.length !== this.counts.byteLength) return;
    new Uint8Array(this.counts.buffer).set(saved.payload);
    this.cuts = saved.facts;
  }

  tokens(entry: IndexEntry, message: number): number {
    if (this.counts === null) return entry.messages[message]?.estimate ?? 0;
    return this.counts[(entry.text?.firstMessage ?? 0) + message] ?? 0;
  }

  areKnown(entry: IndexEntry, messages: readonly number[]): boolean {
    return messages.every((message) => this.tokens(entry, message) > 0);
  }

  async countMessages(entry: IndexEntry, messages: readonly number[]): Promise<void> {
    if (this.sizer === null || this.counts === null || entry.text === null) return;
    const count = await this.sizer.messageCounter();
    const content = this.index.contentSync(entry.text);
    for (const message of messages.filter((it) => this.tokens(entry, it) === 0)) {
      const stored = content.messages[message] ?? { role: 'user', content: '' };
      const sent = inForm(stored, this.toolForm);
      this.counts[entry.text.firstMessage + message] = Math.max(1, count(sent));
    }
    this.isChanged = true;
  }

  async computeCut(entry: IndexEntry, message: number, tokens: number): Promise<void> {
    const key = this.cutKey(entry, message, tokens);
    if (this.sizer === null || entry.text === null || key in this.cuts) return;
    const text = this.index.contentSync(entry.text).messages[message]?.content ?? '';
    this.cuts[key] = longestStart(text, tokens, await this.sizer.counter());
    this.isChanged = true;
  }

  cut(entry: IndexEntry, message: number, tokens: number, text: string): string {
    const inProportion = Math.floor((text.length * tokens) / this.tokens(entry, message));
    const characters = this.cuts[this.cutKey(entry, message, tokens)] ?? inProportion;
    return startOf(text, Math.max(1, characters));
  }

  /** Caches the new counts, and releases the tokenizer. */
  save(): void {
    if (this.isChanged && this.counts !== null) {
      writeCached(this.name, this.cuts, new Uint8Array(this.counts.buffer));
    }
    this.sizer = null;
  }

  private cutKey(entry: IndexEntry, message: number, tokens: number): string {
    return `${(entry.text?.firstMessage ?? 0) + message}:${tokens}`;
  }
}
