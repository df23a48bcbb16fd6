/** Draws the script of a synthetic agent: tool loops, sub-agents and compaction. */
import { keyedRandom, type Random } from '../../core/random.js';
import type { Message, ToolCall } from '../../core/turn.js';
import type { AgentSpec, Distribution, ToolLengths, WorkloadEntry } from '../../core/workload.js';
import { drawAmount, drawCount, fixed } from '../distribution.js';
import {
  type ConversationScript,
  DEFAULT_INPUT_TOKENS,
  DEFAULT_OUTPUT_TOKENS,
  inlineMessage,
  MAX_TOKENS,
  MAX_TURNS,
  type MessageSpec,
  type ScriptTurn,
  segmentKey,
  syntheticMessage,
  systemSegment,
  type TextSegment,
  totalTokens,
} from '../sessions/script.js';
import { SESSION_LIMITS } from '../sessions/validate.js';
import { AGENT_LIMITS, toolCall, toolsetOf } from './toolset.js';

/** From here a session only finishes its open tasks, which keeps it within the limit on steps. */
const LAST_NEW_WORK = SESSION_LIMITS.steps / 2;

/** What all sessions of a workload share. */
interface AgentSetup {
  readonly part: WorkloadEntry;
  readonly spec: AgentSpec;
  readonly seed: number;
  readonly definitions: MessageSpec;
  readonly lengths: ToolLengths;
}

/** The main agent or a sub-agent, as its script is drawn. Messages and steps are indexes. */
interface AgentState {
  readonly depth: number;
  /** The last of the messages that compaction keeps. */
  readonly root: number;
  /** The last message of its history. */
  last: number;
  /** What its next request waits for. Without a pause, that is the user's think time. */
  after: readonly number[];
  pauseMs: number | undefined;
  compactAt: number;
}

class SessionDrawer {
  private readonly messages: MessageSpec[] = [];
  /** For each message, the length of the prompt that ends in it. */
  private readonly contexts: number[] = [];
  private readonly steps: ScriptTurn[] = [];
  private readonly random: Random;
  /** The last of the messages that every agent begins with. */
  private readonly sharedRoot: number;
  private readonly prefix: TextSegment | null;
  private texts = 0;
  private calls = 0;

  constructor(
    private readonly setup: AgentSetup,
    private readonly key: number,
  ) {
    this.random = keyedRandom(setup.seed, 'agent', key);
    this.prefix = systemSegment(setup.part);
    const tools = this.add(null, setup.definitions);
    this.sharedRoot = this.prefix
      ? this.add(tools, syntheticMessage('system', [this.prefix]))
      : tools;
  }

  draw(): ConversationScript {
    const { turns, userContextTokens } = this.setup.part;
    const root = userContextTokens
      ? this.add(this.sharedRoot, syntheticMessage('user', [this.text(userContextTokens)]))
      : this.sharedRoot;
    const main = this.startAgent(0, root, []);
    const tasks = drawCount(turns ?? fixed(1), this.random, MAX_TURNS);

    this.runTask(main);
    const answer = this.steps.length - 1;
    for (let task = 1; task < tasks && this.hasRoom; task++) {
      main.pauseMs = undefined;
      this.runTask(main);
    }
    const { messages, steps, prefix } = this;
    return { messages, steps, prefix, answer, row: null, model: null, session: null };
  }

  private get hasRoom(): boolean {
    return this.steps.length < LAST_NEW_WORK;
  }

  private startAgent(depth: number, root: number, after: readonly number[]): AgentState {
    return { depth, root, last: root, after, pauseMs: 0, compactAt: this.drawCompactAt() };
  }

  /** A task is a message from the user, rounds of calls, and an answer. Returns the answer. */
  private runTask(agent: AgentState): TextSegment {
    const { part, spec } = this.setup;
    const task = this.text(this.drawLength(part.input ?? fixed(DEFAULT_INPUT_TOKENS)));
    agent.last = this.add(agent.last, syntheticMessage('user', [task]));

    const rounds = drawCount(spec.rounds, this.random, AGENT_LIMITS.rounds, 0);
    for (let round = 0; round < rounds && this.hasRoom; round++) {
      this.compactIfFull(agent);
      const subagents = this.drawSubagents(agent);
      if (subagents > 0) this.runSubagents(agent, subagents);
      else this.runTools(agent);
    }

    this.compactIfFull(agent);
    const answer = this.text(this.drawOutputTokens());
    this.request(agent, answer.tokens, syntheticMessage('assistant', [answer]));
    return answer;
  }

  /** The tools run in parallel, so the slowest sets the pause. */
  private runTools(agent: AgentState): void {
    const { calls, resultTokens, delayMs } = this.setup.spec;
    const made = this.requestCalls(agent, drawCount(calls, this.random, AGENT_LIMITS.calls));
    for (const call of made) {
      // Truncating here bounds the longest request, however long the tail of the results is.
      const room = Math.max(1, agent.compactAt - this.contextOf(agent));
      this.addResult(agent, call, this.text(Math.min(room, this.drawLength(resultTokens))));
    }
    agent.pauseMs = Math.max(...made.map(() => drawAmount(delayMs, this.random)));
  }

  /** Each sub-agent's answer is the result of one call, and their parent waits for them all. */
  private runSubagents(parent: AgentState, count: number): void {
    const calls = this.requestCalls(parent, count);
    const spawnedBy = parent.after;
    parent.after = calls.flatMap((call) => {
      const subagent = this.startAgent(parent.depth + 1, this.sharedRoot, spawnedBy);
      this.addResult(parent, call, this.runTask(subagent));
      return subagent.after;
    });
  }

  /** One request writes a summary, which then replaces the history. */
  private compactIfFull(agent: AgentState): void {
    const { compaction } = this.setup.spec;
    if (compaction === null || this.contextOf(agent) < agent.compactAt) return;

    const summary = this.text(this.drawLength(compaction.to));
    this.request(agent, summary.tokens, null);
    agent.last = this.add(agent.root, syntheticMessage('user', [summary]));
    agent.compactAt = this.drawCompactAt();
  }

  /** A reply that ends in calls. Text fills what they leave of its output length. */
  private requestCalls(agent: AgentState, count: number): ToolCall[] {
    const { spec, lengths } = this.setup;
    const toolCalls = Array.from({ length: count }, () =>
      toolCall(Math.floor(this.random() * spec.tools), ++this.calls),
    );
    const callTokens = lengths.firstCall + (count - 1) * lengths.laterCall;
    const outputTokens = this.drawOutputTokens();
    const text = outputTokens > callTokens ? [this.text(outputTokens - callTokens)] : [];
    const reply = this.toolMessage({ role: 'assistant', content: '', toolCalls }, callTokens, text);
    this.request(agent, outputTokens, reply);
    return toolCalls;
  }

  private addResult(agent: AgentState, { id }: ToolCall, text: TextSegment): void {
    const message = { role: 'tool', content: '', toolCallId: id };
    agent.last = this.add(agent.last, this.toolMessage(message, this.setup.lengths.result, [text]));
  }

  /** Unlike `inlineMessage` it hashes nothing, as no other session can share these messages. */
  private toolMessage(
    message: Message,
    tokens: number,
    synthetic: readonly TextSegment[],
  ): MessageSpec {
    const inline = { message, segment: this.text(tokens) };
    const total = tokens + totalTokens(synthetic);
    return { role: message.role, tokens: total, synthetic, stored: null, inline };
  }

  /** Sends the agent's history, and appends the reply if later requests hold it. */
  private request(agent: AgentState, outputTokens: number, kept: MessageSpec | null): void {
    const { last, after, pauseMs, depth } = agent;
    const reply = kept === null ? null : this.add(last, kept);
    this.steps.push({
      upTo: last + 1,
      outputTokens,
      from: 0,
      cutTo: null,
      after,
      pauseMs,
      reply,
      depth,
    });

    agent.last = reply ?? last;
    agent.after = [this.steps.length - 1];
    agent.pauseMs = 0;
  }

  /** Scripts are drawn on timing threads, and spreading would take most of a draw's time. */
  private add(parent: number | null, { role, tokens, synthetic, inline }: MessageSpec): number {
    this.contexts.push((parent === null ? 0 : (this.contexts[parent] ?? 0)) + tokens);
    return this.messages.push({ role, tokens, synthetic, stored: null, inline, parent }) - 1;
  }

  private contextOf({ last }: AgentState): number {
    return this.contexts[last] ?? 0;
  }

  private text(tokens: number): TextSegment {
    return { key: segmentKey('agent', this.key, this.texts++), tokens };
  }

  private drawLength(length: Distribution): number {
    return drawCount(length, this.random, MAX_TOKENS);
  }

  private drawOutputTokens(): number {
    return this.drawLength(this.setup.part.output ?? fixed(DEFAULT_OUTPUT_TOKENS));
  }

  private drawCompactAt(): number {
    const { compaction } = this.setup.spec;
    return compaction === null ? Number.POSITIVE_INFINITY : this.drawLength(compaction.at);
  }

  private drawSubagents({ depth }: AgentState): number {
    const { subagents } = this.setup.spec;
    if (subagents === null || depth >= subagents.depth) return 0;
    if (this.random() >= subagents.share) return 0;
    return drawCount(subagents.count, this.random, AGENT_LIMITS.calls, 0);
  }
}

/** Gives the script of the session with a key. */
export function agentDrawer(
  part: WorkloadEntry,
  spec: AgentSpec,
  seed: number,
): (key: number) => ConversationScript {
  const { message, lengths } = toolsetOf(part, spec, seed);
  const definitions = inlineMessage(message, lengths.definitions);
  return (key) => new SessionDrawer({ part, spec, seed, definitions, lengths }, key).draw();
}
