/** Writes GenAI-Perf's artifact files, replacing those of an earlier run as the tool does. */

import { join } from 'node:path';
import { type JsonObject, tryParseJson } from '../../core/json.js';
import { writeChunks } from '../../io/result-file.js';
import { lastFinishUs } from '../requests.js';
import { jsonChunks } from '../result-files.js';
import {
  epochClock,
  replyBody,
  replyEvents,
  type SentRequest,
  sentRequests,
} from '../sent-requests.js';
import type { GenaiResults } from './results.js';
import { genaiCsv, genaiJson, nanosecondCsv } from './tables.js';

const LEGACY_INPUTS = 'llm_inputs.json';

/** Null for Triton's tensors. */
async function payloadOf(sent: SentRequest, { settings }: GenaiResults): Promise<string | null> {
  return settings.service.kind === 'triton' ? null : sent.payload();
}

/** Built as text because timestamps are epoch nanoseconds, which a double cannot hold exactly. */
async function requestText(sent: SentRequest, results: GenaiResults): Promise<string> {
  const { request, turn } = sent;
  const payload = await payloadOf(sent, results);
  const isStreamed = request.ttftMs !== null;
  const events = replyEvents(request);
  const outputs = events.map(({ text }) => {
    if (payload === null) return { text_output: text };
    const body = JSON.stringify(replyBody(results.settings.service.type, text, isStreamed));
    return { response: isStreamed ? `data: ${body}\n\n` : body };
  });
  const inputs = payload === null ? { text_input: turn.prompt } : { payload };
  const toNs = epochClock(results.run);
  const timesNs = events.map(({ atUs }) => toNs(atUs));
  return (
    `{"timestamp":${toNs(request.startUs)},"request_inputs":${JSON.stringify(inputs)},` +
    `"response_timestamps":[${timesNs}],"response_outputs":${JSON.stringify(outputs)}}`
  );
}

/** perf_analyzer's `profile_export.json`, rebuilt from the plan and records. */
async function* profileExport(results: GenaiResults): AsyncGenerator<string> {
  const { run, level, settings } = results;
  const { kind, type } = settings.service;
  const toNs = epochClock(run);
  const mode = level.mode === 'concurrency' ? level.mode : 'request_rate';
  yield `{"experiments":[{"experiment":${JSON.stringify({ mode, value: level.value })},"requests":[`;

  let separator = '';
  for await (const sent of sentRequests(run.plan, results.requests)) {
    yield separator + (await requestText(sent, results));
    separator = ',';
  }

  const endNs = toNs(Math.ceil(lastFinishUs(results.requests)));
  const defaultRoute = /^(chat|multimodal|vision)$/.test(type)
    ? 'v1/chat/completions'
    : `v1/${type}`;
  const route = run.plan.target.endpoints[0]?.route?.slice(1) ?? defaultRoute;
  const tail = { version: '', service_kind: kind, endpoint: kind === 'triton' ? '' : route };
  yield `],"window_boundaries":[${toNs(0)},${endNs}]}],${JSON.stringify(tail).slice(1)}`;
}

async function* distinctInputs(results: GenaiResults): AsyncGenerator<JsonObject> {
  const pool = results.run.plan.workload.reusedAfter ?? Number.POSITIVE_INFINITY;
  for await (const sent of sentRequests(results.run.plan, results.requests)) {
    const { request, turn } = sent;
    if (request.record.conversation >= pool) return;
    const payload = await payloadOf(sent, results);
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
