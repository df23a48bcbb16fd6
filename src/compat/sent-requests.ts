/** What a finished run sent and received, rebuilt from its plan and records. */

import { loadBackend } from '../backends/load.js';
import type { JsonObject } from '../core/json.js';
import type { Plan } from '../core/plan.js';
import { NO_SECRETS, redactor } from '../core/secrets.js';
import type { Message, Turn } from '../core/turn.js';
import type { Conversation, SessionGraph } from '../core/workload.js';
import { loadMedia } from '../workload/media/load.js';
import { openWorkload } from '../workload/open.js';
import { type CompletedRun, type CountedRequest, eventTimesUs, finishUs } from './requests.js';

export interface SentRequest<Request = CountedRequest> {
  readonly request: Request;
  readonly turn: Turn;
  /** 0 for the main agent, 1 for its sub-agents, and so on. */
  readonly depth: number;
  /** The body, without secrets. Null if it is not text. */
  payload(): Promise<string | null>;
}

interface Session {
  readonly index: number;
  readonly conversation: Conversation;
  readonly graph: SessionGraph;
  readonly replies: Message[];
}

/** `requests` must be in workload order, since a later turn holds the replies before it. */
export async function* sentRequests<Request extends CountedRequest>(
  plan: Plan,
  requests: readonly Request[],
): AsyncGenerator<SentRequest<Request>> {
  const backend = await loadBackend(plan.target, NO_SECRETS);
  const redact = redactor(NO_SECRETS, backend);
  const workload = await openWorkload(plan);
  let current: Session | undefined;
  try {
    for (const request of requests) {
      const { record } = request;
      const index = record.conversation;
      if (current?.index !== index) {
        const conversation = await workload.conversation(index);
        current = { index, conversation, graph: conversation.graph(), replies: [] };
      }
      const { conversation, graph, replies } = current;
      const turn = conversation.turn(record.turn, replies);
      replies[record.turn] = { role: 'assistant', content: record.text ?? '' };

      const payload = async (): Promise<string | null> => {
        const body = turn.verbatim?.text ?? backend.encode(await loadMedia(turn)).body;
        return typeof body === 'string' ? redact(body) : null;
      };
      yield { request, turn, depth: graph.steps[record.turn]?.depth ?? 0, payload };
    }
  } finally {
    await workload.close();
  }
}

/** Only a reply's full text is recorded, so it is split evenly: by words, if there are enough. */
export function splitText(text: string, count: number): string[] {
  const words = text.match(/\s*\S+|\s+$/g) ?? [];
  const units = words.length >= count ? words : [...text];
  const cut = (piece: number): number => Math.floor((piece * units.length) / count);
  return Array.from({ length: count }, (_, at) => units.slice(cut(at), cut(at + 1)).join(''));
}

/** `type` is an `--endpoint-type`. */
export function replyBody(type: string, text: string, isStreamed: boolean): JsonObject {
  if (type === 'completions') return { object: 'text_completion', choices: [{ index: 0, text }] };
  if (type === 'embeddings') return { object: 'list', data: [] };
  if (type === 'rankings') return { rankings: [] };
  if (type === 'generate') return { text_output: text };
  if (type === 'huggingface_generate') return { generated_text: text };
  return isStreamed
    ? { object: 'chat.completion.chunk', choices: [{ index: 0, delta: { content: text } }] }
    : { object: 'chat.completion', choices: [{ index: 0, message: { content: text } }] };
}

/** Each event of a successful reply, with its share of the text. */
export function replyEvents(request: CountedRequest): { atUs: number; text: string }[] {
  const timesUs = request.ttftMs === null ? [finishUs(request)] : eventTimesUs(request.record);
  const pieces = splitText(request.record.text ?? '', timesUs.length);
  return timesUs.map((atUs, event) => ({ atUs, text: pieces[event] ?? '' }));
}

/** Converts the run's instants to nanoseconds since 1970, which a double cannot hold exactly. */
export function epochClock({ summary }: CompletedRun): (atUs: number) => bigint {
  const zeroNs = BigInt(Date.parse(summary.started_at ?? '') || 0) * 1_000_000n;
  return (atUs) => zeroNs + BigInt(Math.round(atUs)) * 1000n;
}
