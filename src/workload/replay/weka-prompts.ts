/**
 * Rebuilds the prompts of a WEKA trace as messages. A prompt keeps the messages of the earlier one
 * with which it shares the most leading blocks, so the text is shared exactly as far as the hashes.
 */

import { callId } from '../../core/tools.js';
import { leadingSegments, type TextSegment, totalTokens } from '../sessions/script.js';
import type { SessionBuilder } from './builder.js';
import type { WekaRequest } from './weka-trace.js';

/** The earlier request that has the longest prefix in common with another. */
interface SharedPrefix {
  readonly request: WekaRequest;
  readonly blocks: number;
}

/** Nearly every block has one successor, and a map for each would be most of the time to read. */
interface BlockNode {
  readonly id: number;
  first: BlockNode | null;
  others: Map<number, BlockNode> | null;
  latest: WekaRequest | null;
}

function blockNode(id: number): BlockNode {
  return { id, first: null, others: null, latest: null };
}

function childOf(node: BlockNode, id: number): BlockNode {
  node.first ??= blockNode(id);
  if (node.first.id === id) return node.first;

  node.others ??= new Map();
  const child = node.others.get(id) ?? blockNode(id);
  node.others.set(id, child);
  return child;
}

export interface PrefixMatches {
  readonly of: ReadonlyMap<WekaRequest, SharedPrefix>;
  /** Whether each hash id always follows the same ids, as when it is a hash of the whole prefix. */
  readonly areChained: boolean;
}

/** `requests` are in order of time. Of equal matches, the latest is taken. */
export function matchPrefixes(requests: readonly WekaRequest[]): PrefixMatches {
  const root = blockNode(-1);
  const matches = new Map<WekaRequest, SharedPrefix>();
  const ids = new Set<number>();
  let nodes = 0;

  for (const request of requests) {
    let node = root;
    let [match, blocks]: [WekaRequest | undefined, number] = [undefined, 0];
    for (const id of request.hashIds) {
      const child = childOf(node, id);
      if (child.latest === null) {
        ids.add(id);
        nodes++;
      } else {
        match = child.latest;
        blocks++;
      }
      child.latest = request;
      node = child;
    }
    if (match !== undefined) matches.set(request, { request: match, blocks });
  }
  return { of: matches, areChained: nodes === ids.size };
}

/** The last message of a prompt, or of its first part. */
interface PromptEnd {
  readonly before: PromptEnd | null;
  readonly role: string;
  readonly segments: readonly TextSegment[];
  readonly callId?: string;
  /** The prompt's length up to here. */
  readonly tokens: number;
  /** Its index in the session, once a prompt has it. */
  index?: number;
}

function endWith(
  before: PromptEnd | null,
  message: Pick<PromptEnd, 'role' | 'segments' | 'callId'>,
): PromptEnd {
  const { role, segments, callId } = message;
  return { before, role, segments, callId, tokens: (before?.tokens ?? 0) + totalTokens(segments) };
}

function truncated(prompt: PromptEnd | null, tokens: number): PromptEnd | null {
  let end = prompt;
  while (end !== null && (end.before?.tokens ?? 0) >= tokens) end = end.before;
  if (end === null || end.tokens <= tokens) return end;
  const segments = leadingSegments(end.segments, tokens - (end.before?.tokens ?? 0));
  return endWith(end.before, { ...end, segments });
}

function isAsking(end: PromptEnd | null): boolean {
  return end?.role === 'user' || end?.role === 'tool';
}

export class PromptBuilder {
  private readonly prompts = new Map<WekaRequest, PromptEnd>();
  /**
   * Whether each block's text comes from its own id. Otherwise a prefix match implies every equal
   * id, and a message's new text is one segment, which is far quicker to generate and to predict.
   */
  private readonly isByBlock: boolean;

  constructor(
    private readonly session: SessionBuilder,
    private readonly blockTokens: number,
    private readonly matches: PrefixMatches,
  ) {
    this.isByBlock = session.sharesIds || !matches.areChained;
  }

  /** Adds a request's prompt and returns its last message. `previous` is its agent's last request. */
  add(request: WekaRequest, previous: WekaRequest | undefined): number {
    let end = this.sharedPart(request);

    if (end === null || end.role === 'system') {
      end = this.extend(request, end, 'system', this.boundary(request, request.systemTokens));
    } else if (previous !== undefined && isAsking(end)) {
      const replyEnd = this.boundary(request, end.tokens + previous.outputTokens);
      const id = request.hasToolResult ? callId(this.prompts.size) : undefined;
      end = this.extend(request, end, 'assistant', replyEnd, id);
    }

    const role = end?.callId === undefined ? 'user' : 'tool';
    // A prompt whose shared blocks end in the system's or a reply's text needs one token to ask with.
    const least = isAsking(end) ? 0 : (end?.tokens ?? 0) + 1;
    const prompt = this.extend(
      request,
      end,
      role,
      Math.max(request.inputTokens, least),
      end?.callId,
    );
    if (prompt === null) throw new Error('A prompt has no tokens.');
    this.prompts.set(request, prompt);
    return this.store(prompt);
  }

  private sharedPart(request: WekaRequest): PromptEnd | null {
    const match = this.matches.of.get(request);
    if (match === undefined) return null;

    // No id covers a prompt's last, partial block. A prompt that has all the others continues it.
    const hashed = match.blocks * this.blockTokens;
    const earlier = match.request.inputTokens;
    const isContinued =
      !this.isByBlock &&
      match.blocks === match.request.hashIds.length &&
      earlier < hashed + this.blockTokens &&
      earlier <= request.inputTokens;
    const tokens = Math.min(isContinued ? earlier : hashed, request.inputTokens);
    return truncated(this.prompts.get(match.request) ?? null, tokens);
  }

  /** Where a message ends that should end at `tokens`, leaving room for a last one. */
  private boundary(request: WekaRequest, tokens: number): number {
    const unit = this.isByBlock ? this.blockTokens : 1;
    const latest = Math.floor((request.inputTokens - 1) / unit);
    return Math.min(Math.ceil(tokens / unit), latest) * unit;
  }

  /** Lengthens a prompt to `tokens`, within its last message if that has the same role. */
  private extend(
    request: WekaRequest,
    end: PromptEnd | null,
    role: string,
    tokens: number,
    callId?: string,
  ): PromptEnd | null {
    const from = end?.tokens ?? 0;
    if (tokens <= from) return end;
    const segments = this.textOf(request, from, tokens);
    if (end?.role !== role) return endWith(end, { role, segments, callId });
    return endWith(end.before, { ...end, segments: [...end.segments, ...segments] });
  }

  private textOf({ hashIds }: WekaRequest, from: number, to: number): TextSegment[] {
    const segments: TextSegment[] = [];
    for (let at = from; at < to; ) {
      const key = this.isByBlock ? hashIds[at / this.blockTokens] : undefined;
      const tokens = key === undefined ? to - at : Math.min(this.blockTokens, to - at);
      segments.push(key === undefined ? this.session.ownSegment(tokens) : { key, tokens });
      at += tokens;
    }
    return segments;
  }

  /** Only the few messages that are new in a prompt lack an index, so the recursion is shallow. */
  private store(end: PromptEnd): number {
    if (end.index !== undefined) return end.index;
    const parent = end.before === null ? null : this.store(end.before);
    end.index = this.session.generated(parent, end.role, end.segments, end.callId);
    return end.index;
  }
}
