/** perf_analyzer's `profile_export.json` and `inputs.json`, made again from the plan and records. */
import { loadBackend } from '../../backends/load.js';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import { NO_SECRETS } from '../../core/secrets.js';
import type { Turn } from '../../core/turn.js';
import { openWorkload } from '../../workload/open.js';
import { listPieces } from '../files.js';
import { finishUs, readTimesUs } from '../requests.js';
import type { GenaiFigures, GenaiRequest } from './figures.js';

interface Sent {
  readonly request: GenaiRequest;
  readonly turn: Turn;
  /** Null for Triton's tensors. */
  readonly payload: string | null;
}

/** A workload is a function of the plan, so bodies need not be stored. They lack any secret. */
async function* sentRequests({ run, requests, settings }: GenaiFigures): AsyncGenerator<Sent> {
  const backend = await loadBackend(run.plan.target, NO_SECRETS);
  const workload = await openWorkload(run.plan);
  let replies: string[] = [];
  try {
    for (const request of requests) {
      const { record } = request;
      if (record.turn === 0) replies = [];
      const turn = (await workload.conversation(record.conversation)).turn(record.turn, replies);
      replies.push(record.text ?? '');
      const body = settings.service.kind === 'triton' ? null : backend.encode(turn).body;
      yield { request, turn, payload: typeof body === 'string' ? body : null };
    }
  } finally {
    await workload.close();
  }
}

/** Only the whole text is recorded, so it is shared out evenly: by words, if there are enough. */
export function textPieces(text: string, count: number): string[] {
  const words = text.match(/\s*\S+|\s+$/g) ?? [];
  const units = words.length >= count ? words : [...text];
  const cut = (piece: number): number => Math.floor((piece * units.length) / count);
  return Array.from({ length: count }, (_, at) => units.slice(cut(at), cut(at + 1)).join(''));
}

function replyBody(type: string, text: string, isStreamed: boolean): JsonObject {
  if (type === 'completions') return { object: 'text_completion', choices: [{ index: 0, text }] };
  if (type === 'embeddings') return { object: 'list', data: [] };
  if (type === 'generate') return { text_output: text };
  if (type === 'huggingface_generate') return { generated_text: text };
  return isStreamed
    ? { object: 'chat.completion.chunk', choices: [{ index: 0, delta: { content: text } }] }
    : { object: 'chat.completion', choices: [{ index: 0, message: { content: text } }] };
}

/** One request as JSON text. Instants are nanoseconds since 1970, which a double cannot hold. */
function requestText({ request, turn, payload }: Sent, type: string, zeroNs: bigint): string {
  const { text } = request.record;
  const isStreamed = request.ttftMs !== null;
  const instantsUs = isStreamed ? readTimesUs(request.record) : [finishUs(request)];
  const outputs = textPieces(text ?? '', instantsUs.length).map((piece) => {
    if (payload === null) return { text_output: piece };
    const body = JSON.stringify(replyBody(type, piece, isStreamed));
    return { response: isStreamed ? `data: ${body}\n\n` : body };
  });
  const inputs = payload === null ? { text_input: turn.prompt } : { payload };
  const toNs = (atUs: number): bigint => zeroNs + BigInt(Math.round(atUs)) * 1000n;
  return (
    `{"timestamp":${toNs(request.startUs)},"request_inputs":${JSON.stringify(inputs)},` +
    `"response_timestamps":[${instantsUs.map(toNs)}],"response_outputs":${JSON.stringify(outputs)}}`
  );
}

export async function* profileExport(figures: GenaiFigures): AsyncGenerator<string> {
  const { run, level, settings } = figures;
  const { kind, type } = settings.service;
  const zeroNs = BigInt(Date.parse(run.summary.started_at ?? '') || 0) * 1_000_000n;
  const mode = level.mode === 'concurrency' ? level.mode : 'request_rate';
  yield `{"experiments":[{"experiment":${JSON.stringify({ mode, value: level.value })},"requests":[`;

  let separator = '';
  for await (const sent of sentRequests(figures)) {
    yield separator + requestText(sent, type, zeroNs);
    separator = ',';
  }

  const endUs = figures.requests.reduce((most, request) => Math.max(most, finishUs(request)), 0);
  const endNs = zeroNs + BigInt(Math.ceil(endUs)) * 1000n;
  const usualRoute = { chat: 'v1/chat/completions' }[type] ?? `v1/${type}`;
  const route = run.plan.target.endpoints[0]?.route?.slice(1) ?? usualRoute;
  const tail = { version: '', service_kind: kind, endpoint: kind === 'triton' ? '' : route };
  yield `],"window_boundaries":[${zeroNs},${endNs}]}],${JSON.stringify(tail).slice(1)}`;
}

async function* distinctInputs(figures: GenaiFigures): AsyncGenerator<JsonObject> {
  const pool = figures.run.plan.workload.reusedAfter ?? Number.POSITIVE_INFINITY;
  for await (const { request, turn, payload } of sentRequests(figures)) {
    if (request.record.conversation >= pool) return;
    yield payload === null
      ? { model: turn.model, text_input: [turn.prompt] }
      : { payload: [tryParseJson(payload) ?? payload] };
  }
}

export async function* inputsFile(figures: GenaiFigures): AsyncGenerator<string> {
  yield '{"data": ';
  yield* listPieces(distinctInputs(figures));
  yield '}';
}
