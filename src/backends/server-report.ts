/** Each server's own timings and draft counts, which come with the end of a reply. */
import type { ReplySink } from '../core/backend.js';
import { isJsonObject, type JsonObject } from '../core/json.js';
import type { ServerReport } from '../core/record.js';
import { asCount, asObject } from './frame.js';

const US_PER_MS = 1000;
const US_PER_NS = 0.001;

function inUs(value: unknown, scale: number): number | null {
  return typeof value === 'number' ? value * scale : null;
}

/** Its time to the first token starts when the request leaves the queue. */
function vllmReport(metrics: JsonObject): ServerReport {
  const drafts = asObject(metrics.speculative_decoding);
  return {
    queueUs: inUs(metrics.queue_time_ms, US_PER_MS),
    prefillUs: inUs(metrics.time_to_first_token_ms, US_PER_MS),
    draftSteps: asCount(drafts.num_spec_steps),
    draftTokens: asCount(drafts.num_draft_tokens),
    acceptedTokens: asCount(drafts.num_accepted_draft_tokens),
  };
}

/** It gives no count of steps, but after the first token each step adds one that was not drafted. */
function llamaReport(timings: JsonObject): ServerReport {
  const generated = asCount(timings.predicted_n);
  const accepted = asCount(timings.draft_n_accepted);
  return {
    prefillUs: inUs(timings.prompt_ms, US_PER_MS),
    draftSteps: generated === null || accepted === null ? null : generated - 1 - accepted,
    draftTokens: asCount(timings.draft_n),
    acceptedTokens: accepted,
  };
}

function sglangReport(details: JsonObject): ServerReport {
  return {
    draftSteps: asCount(details.spec_verify_ct),
    draftTokens: asCount(details.spec_num_proposed_drafts),
    acceptedTokens: asCount(details.spec_num_correct_drafts),
  };
}

/** Reads the fields that servers add to OpenAI's format. */
export function readOpenAiReport({ metrics, timings, sglext }: JsonObject, reply: ReplySink): void {
  if (isJsonObject(metrics)) reply.serverReport?.(vllmReport(metrics));
  if (isJsonObject(timings)) reply.serverReport?.(llamaReport(timings));
  if (isJsonObject(sglext))
    reply.serverReport?.(sglangReport(asObject(sglext.spec_tokens_details)));
}

export function readOllamaReport(line: JsonObject, reply: ReplySink): void {
  reply.serverReport?.({
    loadUs: inUs(line.load_duration, US_PER_NS),
    prefillUs: inUs(line.prompt_eval_duration, US_PER_NS),
  });
}
