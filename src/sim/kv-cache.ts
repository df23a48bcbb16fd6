import { LinkedList, type ListNode } from './linked-list.js';
import type { Prompt } from './prompt.js';

interface Block extends ListNode<Block> {
  readonly key: number;
  refCount: number;
}

/** The memory of one running request. */
export interface Lease {
  readonly prompt: Prompt;
  readonly cachedTokens: number;
  /** Whole blocks, which requests with the same prefix share. */
  readonly shared: Block[];
  privateBlocks: number;
}

interface CacheSettings {
  readonly kvTokens: number;
  readonly blockSize: number;
  readonly prefixCache: boolean;
}

/** Paged KV memory. Blocks that no request holds stay as the prefix cache until room is needed. */
export class KvCache {
  private readonly blocks = new Map<number, Block>();
  /** Least recently used first. */
  private readonly idle = new LinkedList<Block>();
  private readonly capacity: number;
  private used = 0;

  constructor(private readonly settings: CacheSettings) {
    this.capacity = this.blocksFor(settings.kvTokens);
  }

  get usedShare(): number {
    return this.used / this.capacity;
  }

  /** Allocates blocks for a prompt and the reply so far, or returns null if too few are free. */
  claim(prompt: Prompt, replyTokens: number): Lease | null {
    const { blockSize } = this.settings;
    const tokens = prompt.tokens + replyTokens;
    const keys = this.keysOf(prompt, replyTokens);
    let hits = 0;
    let needed = this.blocksFor(tokens);
    for (const key of keys) {
      const block = this.blocks.get(key);
      if (block === undefined) break;
      hits++;
      if (block.refCount > 0) needed--;
    }
    if (this.used + needed > this.capacity) return null;

    const shared = keys.map((key) => this.hold(key));
    const privateBlocks = this.blocksFor(tokens) - shared.length;
    this.used += privateBlocks;
    this.evictOverflow();
    // The last token is always computed, since the next one is sampled from its output.
    const cachedTokens = Math.min(hits, Math.floor((tokens - 1) / blockSize)) * blockSize;
    return { prompt, cachedTokens, shared, privateBlocks };
  }

  /** Allocates for one more reply token. Returns false if memory is full. */
  grow(lease: Lease, replyTokens: number): boolean {
    const room = (lease.shared.length + lease.privateBlocks) * this.settings.blockSize;
    if (lease.prompt.tokens + replyTokens <= room) return true;
    if (this.used >= this.capacity) return false;
    lease.privateBlocks++;
    this.used++;
    this.evictOverflow();
    return true;
  }

  /** Caches the prompt and its reply. Later blocks are evicted first: hits need earlier ones. */
  release(lease: Lease, replyTokens: number): void {
    const { shared } = lease;
    this.used -= lease.privateBlocks;
    for (const key of this.keysOf(lease.prompt, replyTokens).slice(shared.length)) {
      shared.push(this.hold(key));
    }
    for (const block of shared.reverse()) {
      if (--block.refCount > 0) continue;
      this.used--;
      this.idle.push(block);
    }
    this.evictOverflow();
  }

  /** Drops every block that no running request holds. */
  clear(): void {
    while (this.idle.first) this.evict(this.idle.first);
  }

  private keysOf(prompt: Prompt, replyTokens: number): readonly number[] {
    return this.settings.prefixCache ? prompt.blockKeys(replyTokens) : [];
  }

  private blocksFor(tokens: number): number {
    return Math.ceil(tokens / this.settings.blockSize);
  }

  private hold(key: number): Block {
    let block = this.blocks.get(key);
    if (block === undefined) {
      block = { key, refCount: 0, previous: null, next: null };
      this.blocks.set(key, block);
    } else if (block.refCount === 0) {
      this.idle.remove(block);
    }
    if (block.refCount++ === 0) this.used++;
    return block;
  }

  private evictOverflow(): void {
    while (this.idle.first && this.used + this.idle.size > this.capacity) {
      this.evict(this.idle.first);
    }
  }

  private evict(block: Block): void {
    this.idle.remove(block);
    this.blocks.delete(block.key);
  }
}
