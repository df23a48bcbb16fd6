import { loadBackend } from '../backends/load.js';
import { generatesText } from '../core/batch.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../core/json.js';
import { isTranscription, withoutMedia } from '../core/media.js';
import type { Plan, Secrets } from '../core/plan.js';
import { NO_SECRETS, REDACTED, redactor, redactQuery, shownHeaders } from '../core/secrets.js';
import { asWorkload } from '../core/tenant.js';
import { encodeTurn } from '../engine/exchange/request.js';
import { hasInexactNumber } from '../io/exact-json.js';
import {
  alignColumns,
  counted,
  formatMs,
  formatNumber,
  formatShare,
  printable,
} from '../io/text.js';
import type { RunOptions } from '../options/parse.js';
import { joinSections } from '../report/text.js';
import { prepareRun } from '../run/prepare.js';
import { printJson, printResult, terminalNotifier } from '../terminal/print.js';
import { sendsMedia } from '../workload/media/carried.js';
import { loadMedia } from '../workload/media/load.js';
import { openWorkload } from '../workload/open.js';
import { type Preview, previewWorkload, type Spread } from '../workload/preview.js';

const DRY_RUN_FORMAT = 1;
const SHOWN_CHARACTERS = 160;
const SHOWN_BODY_CHARACTERS = 2000;
const SHOWN_ITEMS = 8;
const SHOWN_TOOLS = 2;
const LONG_LIST = /^(inputs?|documents|texts|passages|text_2|tools)$/;
const SHOWN_NAMES = 12;

interface SampleRequest {
  readonly method: string;
  readonly url: string;
  /** Without the API key. The values of `--header` are redacted. */
  readonly headers: Readonly<Record<string, string>>;
  /** Parsed if it is JSON and that rounds no number; null if it is binary or absent. */
  readonly body: unknown;
}

function redacted(names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, REDACTED]));
}

function redactedFields(fields: JsonObject): JsonObject {
  const hide = (value: unknown): unknown =>
    isJsonObject(value) ? redactedFields(value) : REDACTED;
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, hide(value)]));
}

/** The run's first request. */
async function sampleRequest(run: Plan, runSecrets: Secrets): Promise<SampleRequest> {
  const workload = await openWorkload(run);
  const conversation = await workload.conversation(0);
  const turn = await loadMedia(conversation.turn(0, []));
  await workload.close();

  const { plan, secrets } = asWorkload(run, runSecrets, conversation.workload);
  const { target } = plan;
  // Without the withheld text, the body keeps its markers.
  const body = redactedFields(secrets.body);
  const backend = await loadBackend(target, { ...NO_SECRETS, body });
  const [endpoint = { origin: '', base: '', route: null, query: '' }] = target.endpoints;
  const wire = encodeTurn(backend, endpoint, turn);
  const redact = redactor(secrets, backend);
  const isText = typeof wire.body === 'string' || isTranscription(target);
  const text = isText ? redact(withoutMedia(wire.body ?? '', turn)) : null;
  const isRounded = turn.verbatim !== undefined && hasInexactNumber(turn.verbatim.text);
  return {
    method: wire.method ?? 'POST',
    url: endpoint.origin + redactQuery(wire.path, redact),
    headers: { ...shownHeaders(wire.headers ?? {}, secrets), ...redacted(target.headerNames) },
    body: text === null || isRounded ? text : (tryParseJson(text) ?? text),
  };
}

function shortened(key: string, value: unknown): unknown {
  const shown = key === 'tools' ? SHOWN_TOOLS : SHOWN_ITEMS;
  if (Array.isArray(value) && value.length > shown && LONG_LIST.test(key)) {
    return [...value.slice(0, shown), `and ${formatNumber(value.length - shown)} more`];
  }
  if (typeof value !== 'string' || value.length <= SHOWN_CHARACTERS) return value;
  return `${printable(value, SHOWN_CHARACTERS)} (${counted(value.length, 'character')})`;
}

function bodyLines({ target }: Plan, { body }: SampleRequest): string[] {
  if (isTranscription(target))
    return String(body)
      .split('\r\n')
      .map((line) => printable(line));
  if (typeof body === 'string' && body.startsWith('{'))
    return [printable(body, SHOWN_BODY_CHARACTERS)];
  return body === null ? [] : [JSON.stringify(body, shortened, 2)];
}

function lengthLines(plan: Plan, preview: Preview): string[] {
  if (isTranscription(plan.target)) return [];
  const row = (name: string, { mean, min, p50, p90, p99, max }: Spread): string[] => [
    name,
    formatNumber(mean, 1),
    ...[min, p50, p90, p99, max].map((value) => formatNumber(value)),
  ];
  return alignColumns([
    ['', 'mean', 'min', 'p50', 'p90', 'p99', 'max'],
    row('Input tokens', preview.input_tokens),
    ...(generatesText(plan.target) ? [row('Output tokens', preview.output_tokens)] : []),
    ...(preview.turns.max > 1 ? [row('Turns', preview.turns)] : []),
  ]);
}

function shareRow(title: string, counts: Preview['by_model'], requests: number): string[][] {
  const shares = Object.entries(counts).map(
    ([name, count]) => `${printable(name, 80)} ${formatShare(count / requests)}`,
  );
  const more = shares.length > SHOWN_NAMES ? [`and ${shares.length - SHOWN_NAMES} more`] : [];
  return shares.length < 2 ? [] : [[title, [...shares.slice(0, SHOWN_NAMES), ...more].join(', ')]];
}

function totalLines(plan: Plan, preview: Preview): string[] {
  const { requests, input_tokens, output_tokens, duration_s: seconds } = preview.expected;
  const unknown = "depends on the server's speed";
  const isExact = requests === plan.load.requests || plan.workload.timed;
  const about = isExact ? '' : 'about ';
  const examined = preview.examined_requests;
  // A transcription sends no text, so its lengths and repeats are placeholders.
  const hasPrompts = !isTranscription(plan.target);
  const hasText = hasPrompts && generatesText(plan.target);
  const output = hasText ? ` and ${formatNumber(output_tokens ?? 0)} output` : '';
  const tokens = `${about}${formatNumber(input_tokens ?? 0)} input${output}`;
  return alignColumns(
    [
      ['Requests', requests === null ? unknown : `${about}${formatNumber(requests)}`],
      ...(requests === null || !hasPrompts ? [] : [['Tokens', tokens]]),
      ['Duration', seconds === null ? unknown : `${formatMs(seconds * 1000)} of arrivals`],
      ...(hasPrompts ? [['Repeats', `${formatShare(preview.repeated_share)} of prompts`]] : []),
      ...(hasText
        ? [
            [
              'Cacheable',
              `${formatShare(preview.cacheable_share)} of input tokens, by a perfect prefix cache`,
            ],
          ]
        : []),
      ...(plan.answers
        ? [['Checks', `${formatShare(plan.answers.share)} more requests, and a baseline first`]]
        : []),
      ...shareRow('Models', preview.by_model, examined),
      ...shareRow('Workloads', preview.by_workload, examined),
    ],
    2,
  );
}

function caveats(
  plan: Plan,
  { lengths, examined_requests: examined, expected }: Preview,
): string[] {
  if (isTranscription(plan.target)) return [];
  const hasLimit = plan.workload.parts.every(
    (part) => part.contextLimit ?? plan.server?.contextLimit,
  );
  return [
    examined === expected.requests
      ? ''
      : `Figures are from the first ${counted(examined, 'request')}.`,
    lengths === 'estimate' ? 'Input lengths are estimates; --tokenizer makes them exact.' : '',
    sendsMedia(plan)
      ? 'Tokens and repeats are of the text alone: the server counts the media.'
      : '',
    hasLimit ? '' : 'No context limit is known; give --context-limit to see what fits.',
  ].filter((line) => line !== '');
}

/** Prints what a run would send, without contacting a server. */
export async function dryRun(options: RunOptions, asJson: boolean): Promise<void> {
  const preparation = { notifier: terminalNotifier, offline: true };
  const { plan, secrets } = await prepareRun(options, preparation);
  const preview = await previewWorkload(plan);
  const sample = await sampleRequest(plan, secrets);
  if (asJson) {
    const { seed, notes, findings } = plan;
    printJson({ format: DRY_RUN_FORMAT, seed, ...preview, notes, findings, sample });
    return;
  }

  const request = [
    `${sample.method} ${printable(sample.url)}`,
    ...Object.entries(sample.headers).map(([name, value]) => printable(`${name}: ${value}`)),
    ...bodyLines(plan, sample),
  ];
  const sections = [
    [`Dry run with --seed ${plan.seed}: nothing was sent.`],
    totalLines(plan, preview),
    lengthLines(plan, preview),
    caveats(plan, preview),
    ['The first request:', ...request],
  ];
  printResult(joinSections(sections));
}
