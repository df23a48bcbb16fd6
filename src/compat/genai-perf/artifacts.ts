/** Writes GenAI-Perf's artifact files, replacing those of an earlier run as the tool does. */

import { join } from 'node:path';
import { loadBackend } from '../../backends/load.js';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import { NO_SECRETS, redactor } from '../../core/secrets.js';
import type { Message, Turn } from '../../core/turn.js';
import { openWorkload } from '../../workload/open.js';
import { type CountedRequest, eventTimesUs, finishUs, lastFinishUs } from '../requests.js';
import { jsonChunks, writeChunks } from '../result-files.js';
import type { GenaiResults } from './results.js';
import { genaiCsv, genaiJson, nanosecondCsv } from './tables.js';

const LEGACY_INPUTS = 'llm_inputs.json';

interface SentRequest {
  readonly request: CountedRequest;
  readonly turn: Turn;
  /** Null for Triton's tensors. */
  readonly payload: string | null;
}

/** Bodies are regenerated from the plan instead of being stored, and contain no secret. */
async function* sentRequests({
  run,
  requests,
  settings,
}: GenaiResults): AsyncGenerator<SentRequest> {
  const backend = await loadBackend(run.plan.target, NO_SECRETS);
  const redact = redactor(NO_SECRETS, backend);
  const workload = await openWorkload(run.plan);
  let replies: Message[] = [];
  try {
    for (const request of requests) {
      const { record } = request;
      if (record.turn === 0) replies = [];
      const turn = (await workload.conversation(record.conversation)).turn(record.turn, replies);
      replies.push({ role: 'assistant', content: record.text ?? '' });
      const body = settings.service.kind === 'triton' ? null : backend.encode(turn).body;
      yield { request, turn, payload: typeof body === 'string' ? redact(body) : null };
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

function replyBody(type: string, text: string, isStreamed: boolean): JsonObject {
  if (type === 'completions') return { object: 'text_completion', choices: [{ index: 0, text }] };
  if (type === 'embeddings') return { object: 'list', data: [] };
  if (type === 'generate') return { text_output: text };
  if (type === 'huggingface_generate') return { generated_text: text };
  return isStreamed
    ? { object: 'chat.completion.chunk', choices: [{ index: 0, delta: { content: text } }] }
    : { object: 'chat.completion', choices: [{ index: 0, message: { content: text } }] };
}

/** Built as text because timestamps are epoch nanoseconds, which a double cannot hold exactly. */
function requestText(
  { request, turn, payload }: SentRequest,
  type: string,
  zeroNs: bigint,
): string {
  const { text } = request.record;
  const isStreamed = request.ttftMs !== null;
  const timesUs = isStreamed ? eventTimesUs(request.record) : [finishUs(request)];
  const outputs = splitText(text ?? '', timesUs.length).map((piece) => {
    if (payload === null) return { text_output: piece };
    const body = JSON.stringify(replyBody(type, piece, isStreamed));
    return { response: isStreamed ? `data: ${body}\n\n` : body };
  });
  const inputs = payload === null ? { text_input: turn.prompt } : { payload };
  const toNs = (atUs: number): bigint => zeroNs + BigInt(Math.round(atUs)) * 1000n;
  return (
    `{"timestamp":${toNs(request.startUs)},"request_inputs":${JSON.stringify(inputs)},` +
    `"response_timestamps":[${timesUs.map(toNs)}],"response_outputs":${JSON.stringify(outputs)}}`
  );
}

/** perf_analyzer's `profile_export.json`, rebuilt from the plan and records. */
async function* profileExport(results: GenaiResults): AsyncGenerator<string> {
  const { run, level, settings } = results;
  const { kind, type } = settings.service;
  const zeroNs = BigInt(Date.parse(run.summary.started_at ?? '') || 0) * 1_000_000n;
  const mode = level.mode === 'concurrency' ? level.mode : 'request_rate';
  yield `{"experiments":[{"experiment":${JSON.stringify({ mode, value: level.value })},"requests":[`;

  let separator = '';
  for await (const sent of sentRequests(results)) {
    yield separator + requestText(sent, type, zeroNs);
    separator = ',';
  }

  const endNs = zeroNs + BigInt(Math.ceil(lastFinishUs(results.requests))) * 1000n;
  const defaultRoute = { chat: 'v1/chat/completions' }[type] ?? `v1/${type}`;
  const route = run.plan.target.endpoints[0]?.route?.slice(1) ?? defaultRoute;
  const tail = { version: '', service_kind: kind, endpoint: kind === 'triton' ? '' : route };
  yield `],"window_boundaries":[${zeroNs},${endNs}]}],${JSON.stringify(tail).slice(1)}`;
}

async function* distinctInputs(results: GenaiResults): AsyncGenerator<JsonObject> {
  const pool = results.run.plan.workload.reusedAfter ?? Number.POSITIVE_INFINITY;
  for await (const { request, turn, payload } of sentRequests(results)) {
    if (request.record.conversation >= pool) return;
    yield payload === null
      ? { model: turn.model, text_input: [turn.prompt] }
      : { payload: [tryParseJson(payload) ?? payload] };
  }
}

function inputsFile(results: GenaiResults): AsyncGenerator<string> {
  return jsonChunks({ data: distinctInputs(results) });
}

export async function writeArtifacts(folder: string, results: GenaiResults): Promise<void> {
  const { stem, isLegacy, hasPlots } = results.settings;
  const json = JSON.stringify(genaiJson(results), null, 2);
  await writeChunks(join(folder, `${stem}_genai_perf.json`), [json]);
  await writeChunks(join(folder, `${stem}_genai_perf.csv`), [genaiCsv(results)]);
  await writeChunks(join(folder, `${stem}.json`), profileExport(results));
  await writeChunks(join(folder, isLegacy ? LEGACY_INPUTS : 'inputs.json'), inputsFile(results));
  if (hasPlots) await (await import('./plots.js')).writePlots(join(folder, 'plots'), results);
}

/** Model Analyzer reads the CSV from its working folder, and then deletes all three files. */
export async function writeForModelAnalyzer(results: GenaiResults): Promise<void> {
  await writeChunks('profile_export_genai_perf.csv', [nanosecondCsv(results)]);
  await writeChunks('profile_export.json', profileExport(results));
  await writeChunks(LEGACY_INPUTS, inputsFile(results));
}
