import type { Plan } from '../core/plan.js';
import type { RequestRecord } from '../core/record.js';
import { METRICS } from '../core/summary.js';
import { durationsOf, type RequestMetric, tpotObstacle } from '../results/metrics/durations.js';
import { ttftParts } from '../results/metrics/ttft-breakdown.js';
import { toMs } from '../results/stats/histogram.js';
import { readWholeRun } from '../results/store/damage.js';
import { readPlan } from '../results/store/run-folder.js';
import { sendsMedia } from '../workload/media/carried.js';
import { csvLine } from './csv.js';

export const EXPORT_FORMATS = ['jsonl', 'csv'] as const;
const ROW_FORMAT = 1;

type Durations = Record<RequestMetric, number | null>;
type Column = readonly [
  name: string,
  read: (record: RequestRecord, durations: Durations) => unknown,
];

function ms(us: number | null): number | null {
  return us === null ? null : toMs(us);
}

function durationColumn(metric: RequestMetric): Column {
  return [`${metric}_ms`, (_, durations) => ms(durations[metric])];
}

const COLUMNS: readonly Column[] = [
  ['conversation', (record) => record.conversation],
  ['turn', (record) => record.turn],
  ['model', (record) => record.model],
  ['replica', (record) => record.replica],
  ['workload', (record) => record.workload],
  ['stage', (record) => record.stage],
  ['outcome', (record) => record.outcome],
  ['status', (record) => record.status],
  ['error_kind', (record) => record.failure?.kind ?? null],
  ['error', (record) => record.failure?.message ?? null],
  ['due_ms', (record) => ms(record.dueUs)],
  ['cleared_ms', (record) => ms(record.clearedUs)],
  ['sent_ms', (record) => ms(record.sentUs)],
  ['end_ms', (record) => ms(record.endUs)],
  ...METRICS.filter((metric) => metric !== 'itl')
    .filter((metric) => !metric.startsWith('ttfa'))
    .map(durationColumn),
  ['ttft_error_bound_ms', (record) => ms(record.firstWaitUs)],
  ['events', (record) => record.events],
  ['input_tokens', (record) => record.inputTokens],
  ['input_source', (record) => record.inputSource],
  ['output_tokens', (record) => record.outputTokens],
  ['output_source', (record) => record.outputSource],
  ['cached_tokens', (record) => record.cachedTokens],
  ['prompt_tokens', (record) => record.promptTokens],
  ['asked_tokens', (record) => record.askedTokens],
  ['finish_reason', (record) => record.finishReason],
];

const MEDIA_COLUMNS: readonly Column[] = [
  ['image_count', (record) => record.media?.images ?? 0],
  ['audio_seconds', (record) => (record.media ? record.media.audioSeconds : 0)],
  ['body_bytes', (record) => record.media?.bodyBytes ?? null],
  ['upload_ms', (record) => ms(record.uploadUs ?? null)],
];

const TTFT_PART_COLUMNS: readonly Column[] = [
  ['round_trip_ms', (record) => ms(record.roundTripUs ?? null)],
  ['server_load_ms', (record) => ms(record.serverReport?.loadUs ?? null)],
  ['server_queue_ms', (record) => ms(record.serverReport?.queueUs ?? null)],
  ['server_prefill_ms', (record) => ms(record.serverReport?.prefillUs ?? null)],
  ['ttft_unexplained_ms', (record) => ms(ttftParts(record)?.unexplained ?? null)],
];

const REPLY_STATE_COLUMN: Column = ['reply_state', (record) => record.replyState ?? null];

const EVENT_COLUMNS: readonly Column[] = [
  ['event_times_ms', (record) => record.eventsUs?.map(ms) ?? null],
  ['text', (record) => record.text],
];

function columnsOf(plan: Plan): readonly Column[] {
  return [
    ...COLUMNS,
    ...(sendsMedia(plan) ? MEDIA_COLUMNS : []),
    ...(plan.recordEvents ? EVENT_COLUMNS : []),
    ['simulated', () => plan.target.simulated],
    ['format', () => ROW_FORMAT],
    // Later columns go last, since a script may read the others by position.
    ['reasoning_tokens', (record) => record.reasoningTokens ?? null],
    ['choices', (record) => record.choices ?? null],
    ['tpot_not_measured', (record) => tpotObstacle(record)],
    ['items', (record) => record.items ?? null],
    durationColumn('ttfa'),
    durationColumn('ttfa_from_due'),
    ...TTFT_PART_COLUMNS,
    ...(plan.answers ? [REPLY_STATE_COLUMN] : []),
  ];
}

/** Streams one row for each request that got a concurrency slot, in constant memory. */
export async function* exportRows(
  folder: string,
  format: (typeof EXPORT_FORMATS)[number],
  onFault: (sentence: string) => void,
): AsyncGenerator<string> {
  const columns = columnsOf(await readPlan(folder));
  const line = (record: RequestRecord): string => {
    const durations = durationsOf(record);
    const cells = columns.map(([name, read]) => [name, read(record, durations)] as const);
    if (format === 'csv') return csvLine(cells.map(([, value]) => value));
    return `${JSON.stringify(Object.fromEntries(cells))}\n`;
  };

  if (format === 'csv') yield csvLine(columns.map(([name]) => name));
  for await (const block of readWholeRun(folder, onFault)) {
    yield block.records.map(line).join('');
  }
}
