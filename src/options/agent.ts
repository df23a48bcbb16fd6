/** The settings of synthetic agents, and those that an agent cannot use. */
import { conflict } from '../core/errors.js';
import type { AgentSpec, Distribution } from '../core/workload.js';
import { formatNumber } from '../io/text.js';
import { meanOf } from '../workload/distribution.js';
import type { BackendNeeds } from './backend-needs.js';
import {
  isGiven,
  type OptionKey,
  type ParsedOptions,
  type RunOptions,
  refuseUnused,
} from './parse.js';
import { AGENT_OPTIONS } from './table.js';

const AGENT_KEYS = Object.keys(AGENT_OPTIONS) as OptionKey[];
const MAX_MEAN_REQUESTS = 2000;

export function describesAgent(given: RunOptions): boolean {
  return AGENT_KEYS.some((key) => isGiven(given, key));
}

/** Sub-agents multiply, so a few small numbers can describe a session that is far too large. */
function checkSize({ rounds, subagents }: AgentSpec, turns: Distribution): void {
  const spawned =
    subagents === null ? 0 : meanOf(rounds) * subagents.share * meanOf(subagents.count);
  let perTask = 0;
  for (let depth = subagents?.depth ?? 0; depth >= 0; depth--) {
    perTask = 1 + meanOf(rounds) + spawned * perTask;
  }

  const requests = Math.round(perTask * meanOf(turns));
  if (requests <= MAX_MEAN_REQUESTS) return;
  throw conflict(
    `These agents would send about ${formatNumber(requests)} requests in a session, and the limit on the mean is ${formatNumber(MAX_MEAN_REQUESTS)}.`,
    `Lower --turns or --tool-rounds${subagents === null ? '' : ', or the number, share or depth of sub-agents'}.`,
  );
}

function checkCompaction(
  { compaction, tools, toolTokens }: AgentSpec,
  options: ParsedOptions,
): void {
  if (compaction === null) return;
  const opening =
    (options.systemTokens ?? options.prefixTokens ?? 0) + (options.userContextTokens ?? 0);
  const kept = Math.round(opening + tools * meanOf(toolTokens) + meanOf(compaction.to));
  if (kept < meanOf(compaction.at)) return;
  throw conflict(
    `The system prompt, the tools and a summary take about ${formatNumber(kept)} tokens, which --compact-at leaves no room for.`,
    'Raise --compact-at, or lower --compact-to, --system-tokens or --tools.',
  );
}

/** Undefined unless a flag about agents is given. */
export function agentOf(
  options: ParsedOptions,
  { task }: BackendNeeds,
  turns: Distribution,
): AgentSpec | undefined {
  if (!describesAgent(options.given)) return undefined;
  if (options.dataset !== null) refuseUnused(options, AGENT_KEYS, 'synthetic prompts');
  if (task !== undefined) refuseUnused(options, AGENT_KEYS, 'a back end that generates text');
  if (options.multiTurn === false) {
    throw conflict(
      'An agent sends several requests, which --no-multi-turn forbids.',
      'Leave it out.',
    );
  }
  const { subagents: count, subagentShare: share, subagentDepth: depth } = options;
  if (count === null) refuseUnused(options, ['subagentShare', 'subagentDepth'], '--subagents');
  if (options.compactAt === null) refuseUnused(options, ['compactTo'], '--compact-at');

  const agent: AgentSpec = {
    tools: options.tools,
    toolTokens: options.toolTokens,
    rounds: options.toolRounds,
    calls: options.toolCalls,
    resultTokens: options.toolResultTokens,
    delayMs: options.toolDelay,
    subagents: count !== null && meanOf(count) * share > 0 ? { count, share, depth } : null,
    compaction: options.compactAt && { at: options.compactAt, to: options.compactTo },
  };
  checkSize(agent, turns);
  checkCompaction(agent, options);
  return agent;
}
