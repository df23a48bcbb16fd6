/** Turns a WEKA trace into a graph: who sent each request, and what it waited for. */
import type { JsonObject } from '../../core/json.js';
import { BadRow, quoted } from '../dataset/table.js';
import type { SessionBuilder } from './builder.js';
import { countIn, nameIn } from './fields.js';
import type { SessionReader } from './reader.js';
import { matchPrefixes, type PrefixMatches, PromptBuilder } from './weka-prompts.js';
import { endOf, readAgent, type WekaAgent, type WekaRequest } from './weka-trace.js';

const DEFAULT_BLOCK_TOKENS = 64;

/** The requests of one agent, each of which follows the last. */
type Chain = WekaRequest[];

interface Waits {
  /** The same agent's last request. */
  readonly previous?: WekaRequest;
  readonly after: WekaRequest[];
  readonly depth: number;
}

function allRequests(agent: WekaAgent): WekaRequest[] {
  return [...agent.requests, ...agent.subAgents.flatMap(allRequests)];
}

function sharedBlocks({ hashIds: one }: WekaRequest, { hashIds: other }: WekaRequest): number {
  let blocks = 0;
  while (blocks < one.length && one[blocks] === other[blocks]) blocks++;
  return blocks;
}

function startsAfter({ start, rounding }: WekaRequest, time: number): boolean {
  return start + rounding >= time;
}

class WaitFinder {
  readonly waits = new Map<WekaRequest, Waits>();
  private readonly ranks: ReadonlyMap<WekaRequest, number>;
  /** For each request, the most of its blocks that a later one with its model starts with. */
  private readonly reused = new Map<WekaRequest, number>();

  constructor(inOrder: readonly WekaRequest[], matches: PrefixMatches) {
    this.ranks = new Map(inOrder.map((request, rank) => [request, rank]));
    for (const [later, { request, blocks }] of matches.of) {
      if (later.model !== request.model) continue;
      this.reused.set(request, Math.max(blocks, this.reused.get(request) ?? 0));
    }
  }

  /** The longest chain of an agent's requests is the agent itself, and the others are sub-agents. */
  addAgent(agent: WekaAgent, parent: Chain, depth: number): void {
    const [own = [], ...others] = this.chainsOf(agent).sort((one, two) => two.length - one.length);
    this.addChain(own, parent, depth, agent.end);
    for (const chain of others) this.addChain(chain, own, depth + 1, 0);
    for (const subAgent of agent.subAgents) {
      this.addAgent(subAgent, own.length > 0 ? own : parent, depth + 1);
    }
  }

  private rankOf(request: WekaRequest): number {
    return this.ranks.get(request) ?? 0;
  }

  /** Agents that the trace does not mark are interleaved with the one that started them. */
  private chainsOf({ requests }: WekaAgent): Chain[] {
    const chains: Chain[] = [];
    for (const request of requests.toSorted((one, two) => this.rankOf(one) - this.rankOf(two))) {
      let [best, most]: [Chain | undefined, number] = [undefined, -1];
      for (const chain of chains) {
        const blocks = this.continuedBlocks(chain, request);
        if (blocks > most) [best, most] = [chain, blocks];
      }
      if (best === undefined) chains.push([request]);
      else best.push(request);
    }
    return chains;
  }

  /**
   * The blocks that a request keeps of a chain's last prompt, or -1 if it cannot continue the chain.
   * A shorter prefix is a compaction, unless a later request returns to the longer one.
   */
  private continuedBlocks(chain: Chain, request: WekaRequest): number {
    const last = chain.at(-1);
    if (last === undefined || last.model !== request.model) return -1;
    if (!startsAfter(request, endOf(last))) return -1;
    const blocks = sharedBlocks(last, request);
    return blocks < (this.reused.get(last) ?? 0) ? -1 : blocks;
  }

  /** A chain starts after its parent's last request, and holds up the first that follows its end. */
  private addChain(chain: Chain, parent: Chain, depth: number, markedEnd: number): void {
    const [first, last] = [chain[0], chain.at(-1)];
    if (first === undefined || last === undefined) return;

    const launcher = parent.findLast((request) => this.rankOf(request) < this.rankOf(first));
    for (const [at, request] of chain.entries()) {
      const previous = chain[at - 1];
      const before = previous ?? launcher;
      this.waits.set(request, { previous, after: before === undefined ? [] : [before], depth });
    }

    const end = Math.max(endOf(last), markedEnd);
    const joiner = parent.find(
      (request) => this.rankOf(request) > this.rankOf(last) && startsAfter(request, end),
    );
    if (joiner !== undefined) this.waits.get(joiner)?.after.push(last);
  }
}

function pauseMsOf(request: WekaRequest, { previous, after }: Waits, origin: number): number {
  // Without the previous request's duration, the gap between the two starts would include it.
  const isGapKnown = previous?.duration !== undefined || after.length > 1 || previous === undefined;
  const gap = request.start - Math.max(origin, ...after.map(endOf));
  return Math.max(0, isGapKnown ? gap : (request.thinkTime ?? gap)) * 1000;
}

function readTrace(trace: JsonObject, session: SessionBuilder): void {
  const scope = nameIn(trace, 'hash_id_scope') ?? 'local';
  if (scope !== 'local' && scope !== 'global') {
    throw new BadRow(`"hash_id_scope" is ${quoted(scope)}, neither "local" nor "global"`);
  }
  session.sharesIds = scope === 'global';
  const blockTokens = countIn(trace, 'block_size') ?? DEFAULT_BLOCK_TOKENS;
  if (blockTokens === 0) throw new BadRow('"block_size" is 0');

  const main = readAgent(trace, 0, session);
  const requests = allRequests(main).sort((one, other) => one.start - other.start);
  const matches = matchPrefixes(requests);
  const finder = new WaitFinder(requests, matches);
  finder.addAgent(main, [], 0);

  const prompts = new PromptBuilder(session, blockTokens, matches);
  const steps = new Map<WekaRequest, number>();
  for (const request of requests) {
    const waits = finder.waits.get(request) ?? { after: [], depth: 0 };
    const step = session.step({
      last: prompts.add(request, waits.previous),
      after: waits.after.flatMap((earlier) => steps.get(earlier) ?? []),
      pauseMs: pauseMsOf(request, waits, requests[0]?.start ?? 0),
      outputTokens: request.outputTokens,
      depth: waits.depth,
      model: request.model,
    });
    steps.set(request, step);
    if (request.endsTurn && waits.depth === 0) session.answer ??= step;
  }
}

export const WEKA_READER: SessionReader = {
  read(rows, { session }) {
    for (const { value } of rows) readTrace(value, session);
  },
};
