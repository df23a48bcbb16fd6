/** Parses a WEKA trace: one session of a coding agent, as lengths, times and block hashes. */
import type { JsonObject } from '../../core/json.js';
import { idNumber } from '../dataset/ids.js';
import { BadRow } from '../dataset/table.js';
import type { SessionBuilder } from './builder.js';
import {
  amountIn,
  countIn,
  listIn,
  nameIn,
  objectsIn,
  outputTokensIn,
  required,
} from './fields.js';

/** Times are in seconds from the session's start. */
export interface WekaRequest {
  readonly start: number;
  /** Absent if the trace does not say. */
  readonly duration?: number;
  /** How much too early `start` may be. Some traces round it down to whole seconds. */
  readonly rounding: number;
  readonly thinkTime?: number;
  readonly model?: string;
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** The leading part of the prompt that holds the tools and the system prompt. */
  readonly systemTokens: number;
  readonly hashIds: readonly number[];
  readonly hasToolResult: boolean;
  readonly endsTurn: boolean;
}

/** The main agent, or a sub-agent that the trace marks. */
export interface WekaAgent {
  readonly requests: readonly WekaRequest[];
  readonly subAgents: readonly WekaAgent[];
  /** When it returned its result; 0 if the trace does not say. */
  readonly end: number;
}

/** Each list has the fields that are read, and those that only summarise them. */
const AGENT_FIELDS = [
  ...['id', 'models', 'totals', 'block_size', 'hash_id_scope', 'tool_tokens', 'system_tokens'],
  ...['requests', 'type', 't', 'agent_id', 'subagent_type', 'status', 'duration_ms'],
  ...['total_tokens', 'tool_use_count'],
];
const REQUEST_FIELDS = [
  ...['type', 't', 'model', 'in', 'out', 'hash_ids', 'input_types', 'output_types', 'stop'],
  ...['api_time', 'ttft', 'think_time'],
];

/** How closely a sub-agent's start follows the reply that launched it, in seconds. */
const LAUNCH_TOLERANCE = 2;

export function endOf(request: WekaRequest): number {
  return request.start + (request.duration ?? 0);
}

function timeOf(entry: JsonObject): number {
  return required('t', amountIn(entry, 't'));
}

function readRequest(entry: JsonObject, origin: number, systemTokens: number): WekaRequest {
  const inputTokens = required('in', countIn(entry, 'in'));
  if (inputTokens === 0) throw new BadRow('"in" is 0');

  const time = timeOf(entry);
  return {
    start: origin + time,
    duration: amountIn(entry, 'api_time'),
    rounding: Number.isInteger(time) ? 0.999 : 1e-6,
    thinkTime: amountIn(entry, 'think_time'),
    model: nameIn(entry, 'model'),
    inputTokens,
    outputTokens: required('out', outputTokensIn(entry, 'out')),
    systemTokens,
    hashIds: listIn(entry, 'hash_ids').map(idNumber),
    hasToolResult: listIn(entry, 'input_types').includes('tool_result'),
    endsTurn: entry.stop === 'end_turn',
  };
}

/**
 * A sub-agent's inner times count from its start if any precedes its own `t`. Published traces of
 * that kind have the sub-agent's end in `t`, which shows as `t` less its duration falling where the
 * launching reply ended.
 */
function readSubAgent(
  entry: JsonObject,
  outerOrigin: number,
  launcher: WekaRequest | undefined,
  session: SessionBuilder,
): WekaAgent {
  const time = timeOf(entry);
  const marked = outerOrigin + time;
  const duration = (amountIn(entry, 'duration_ms') ?? 0) / 1000;
  const isRelative = objectsIn(entry, 'requests').some((inner) => timeOf(inner) < time);
  const isMarkedAtEnd =
    isRelative &&
    launcher !== undefined &&
    duration > 2 * LAUNCH_TOLERANCE &&
    Math.abs(marked - duration - endOf(launcher)) <= LAUNCH_TOLERANCE;

  const start = isMarkedAtEnd ? Math.max(marked - duration, endOf(launcher)) : marked;
  const agent = readAgent(entry, isRelative ? start : outerOrigin, session);
  return { ...agent, end: isMarkedAtEnd ? marked : start + duration };
}

/** `origin` is the time that the agent's own times count from. */
export function readAgent(agent: JsonObject, origin: number, session: SessionBuilder): WekaAgent {
  session.reportUnused(agent, AGENT_FIELDS);
  const systemTokens =
    (countIn(agent, 'tool_tokens') ?? 0) + (countIn(agent, 'system_tokens') ?? 0);
  const requests: WekaRequest[] = [];
  const subAgents: WekaAgent[] = [];

  for (const [index, entry] of objectsIn(agent, 'requests').entries()) {
    try {
      if (entry.type === 'subagent') {
        subAgents.push(readSubAgent(entry, origin, requests.at(-1), session));
      } else {
        session.reportUnused(entry, REQUEST_FIELDS, 'requests[].');
        requests.push(readRequest(entry, origin, systemTokens));
      }
    } catch (error) {
      throw error instanceof BadRow
        ? new BadRow(`in request ${index + 1}, ${error.message}`)
        : error;
    }
  }
  return { requests, subAgents, end: 0 };
}
