/** The tool definitions, calls and results of synthetic agents, and their lengths. */
import { keyedRandom } from '../../core/random.js';
import { callId, messageText, TOOLS_ROLE, toolsText } from '../../core/tools.js';
import type { Message, ToolCall, ToolDefinition } from '../../core/turn.js';
import type { AgentSpec, ToolLengths, WorkloadEntry } from '../../core/workload.js';
import { drawCount } from '../distribution.js';
import { estimateTokens, segmentKey, type TextSegment, totalTokens } from '../sessions/script.js';
import { asText, bankWriter, PLAIN_VOCABULARY } from './text-writer.js';

export const AGENT_LIMITS = {
  tools: 512,
  toolTokens: 10_000,
  rounds: 1000,
  /** Tool calls, or sub-agents, in one round. */
  calls: 100,
} as const;

const PARAMETERS = {
  type: 'object',
  properties: { input: { type: 'string' } },
  required: ['input'],
};

export interface Toolset {
  /** Holds the definitions. */
  readonly message: Message;
  readonly lengths: ToolLengths;
}

function toolName(tool: number): string {
  return `tool_${tool + 1}`;
}

export function toolCall(tool: number, number: number): ToolCall {
  return { id: callId(number), name: toolName(tool), arguments: '{"input":"next"}' };
}

function descriptionsOf({ name }: WorkloadEntry, agent: AgentSpec, seed: number): TextSegment[] {
  const purpose = `tools ${name}`;
  const random = keyedRandom(seed, purpose);
  return Array.from({ length: agent.tools }, (_, tool) => ({
    key: segmentKey(purpose, tool),
    tokens: drawCount(agent.toolTokens, random, AGENT_LIMITS.toolTokens),
  }));
}

function definitionsMessage(descriptions: readonly string[]): Message {
  const definitions = descriptions.map(
    (description, tool): ToolDefinition => ({
      name: toolName(tool),
      description,
      parameters: PARAMETERS,
    }),
  );
  return { role: TOOLS_ROLE, content: toolsText(definitions) };
}

export function countToolLengths(
  definitions: Message,
  count: (message: Message) => number,
): ToolLengths {
  const content = 'next';
  const added = (message: Omit<Message, 'content'>): number =>
    Math.max(0, count({ ...message, content }) - count({ role: 'user', content }));
  const firstCall = added({ role: 'assistant', toolCalls: [toolCall(0, 1)] });
  const twoCalls = added({ role: 'assistant', toolCalls: [toolCall(0, 1), toolCall(0, 2)] });
  return {
    definitions: count(definitions),
    firstCall,
    laterCall: Math.max(0, twoCalls - firstCall),
    result: added({ role: 'tool', toolCallId: callId(1) }),
  };
}

/** A word of a description is about one token, and the JSON around it is estimated by its size. */
function estimatedLengths(descriptions: readonly TextSegment[]): ToolLengths {
  const estimate = (message: Message): number => Math.ceil(estimateTokens(messageText(message)));
  const bare = countToolLengths(definitionsMessage(descriptions.map(() => '')), estimate);
  return { ...bare, definitions: bare.definitions + totalTokens(descriptions) };
}

/** The tools that all sessions of a workload share. Like other text, they are new for each seed. */
export function toolsetOf(part: WorkloadEntry, agent: AgentSpec, seed: number): Toolset {
  const descriptions = descriptionsOf(part, agent, seed);
  const write = asText(bankWriter(PLAIN_VOCABULARY, seed));
  return {
    message: definitionsMessage(descriptions.map((segment) => write([segment]))),
    lengths: part.toolLengths ?? estimatedLengths(descriptions),
  };
}
