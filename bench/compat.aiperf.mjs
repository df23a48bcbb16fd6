/** The command lines that are given to AIPerf and to loadgen, and what is compared afterwards. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { HUB_ID } from '../test/real/model.js';
import { MODEL } from './compat.server.mjs';
import { parseJsonLines } from './support/json-lines.mjs';

/** What loadgen does not measure, and so leaves out: as a tag, a key or the title of a row. */
const UNMEASURED =
  /^http[_ ](req_)?(blocked|dns|connecting|sending|waiting|receiving|chunks|data)|^request_ack_ns/i;
/** What AIPerf gives as 0 for embeddings and rankings, where there is nothing to measure. */
const ZERO_WITHOUT_OUTPUT =
  /^(active|effective.(decode|prefill|total)|output.sequence|tokens.in.flight)/i;
/** AIPerf's own logs and bookkeeping. */
const NOT_WRITTEN = /^(logs|phases|phase_manifest|\.aiperf|profile_export_console)/;

const SIZES = ['request_count', 'total_isl', 'total_osl', 'num_images'];
const TIMES = [
  'time_to_first_token',
  'inter_token_latency',
  'inter_chunk_latency',
  'request_latency',
];
const RATES = ['request_throughput', 'output_token_throughput', 'goodput', 'tokens_in_flight'];
const AVERAGES = [
  'effective_concurrency',
  'effective_decode_throughput',
  'active_total_throughput',
];

function readAiperf(cwd, generates) {
  const isLeftOut = (name) =>
    UNMEASURED.test(name) || (!generates && ZERO_WITHOUT_OUTPUT.test(name));
  const measured = (names) => names.filter((name) => !isLeftOut(name));
  const keysOf = (object) => measured(Object.keys(object)).sort();

  const name = readdirSync(join(cwd, 'artifacts')).find((entry) => entry !== 'logs');
  const folder = join(cwd, 'artifacts', name);
  const read = (file) => readFileSync(join(folder, file), 'utf8');
  const summary = JSON.parse(read('profile_export_aiperf.json'));
  const rows = parse(read('profile_export_aiperf.csv'), { relax_column_count: true });
  const record = parseJsonLines(read('profile_export.jsonl')).at(-1);

  const describe = (key, { unit, ...figures }) =>
    unit ? `${key} ${unit} ${keysOf(figures)}` : key;
  const figure = (key) => summary[key][TIMES.includes(key) ? 'p50' : 'avg'];
  const compared = keysOf(summary).filter((key) =>
    [...SIZES, ...TIMES, ...RATES, ...AVERAGES].includes(key),
  );
  return {
    layouts: {
      files: [
        name,
        ...readdirSync(folder)
          .filter((file) => !NOT_WRITTEN.test(file))
          .sort(),
      ],
      'JSON keys and units': keysOf(summary).map((key) => describe(key, Object(summary[key]))),
      'CSV rows and columns': measured(
        rows.map((row) => row.map((cell) => cell.replace(/^-?[\d.]+$/, '#')).join('|')),
      ),
      'record keys': [...keysOf(record.metadata), ...keysOf(record.metrics)],
    },
    figures: Object.fromEntries(compared.map((key) => [key, figure(key)])),
  };
}

/** Left on, GPU telemetry would ask ports of localhost that are not this benchmark's. */
function aiperfCase(name, flags, { prepare, hubTokenizer, generates = true } = {}) {
  const line = ({ url, tokenizer }) => `profile -m ${MODEL} -u ${url}
    --tokenizer ${hubTokenizer ?? tokenizer}
    --no-gpu-telemetry --no-server-metrics --ui none --workers-max 1 --record-processors 1 ${flags}`;
  return {
    name: `aiperf-${name}`,
    tool: 'aiperf',
    line,
    prepare,
    read: (cwd) => readAiperf(cwd, generates),
  };
}

function writeTrace(cwd) {
  const rows = Array.from({ length: 40 }, (_, row) =>
    JSON.stringify({
      timestamp: row * 250,
      input_length: 600,
      output_length: 32,
      hash_ids: [0, row + 1],
    }),
  );
  writeFileSync(join(cwd, 'trace.jsonl'), `${rows.join('\n')}\n`);
}

const CLOSED = '--concurrency 4 --request-count 40';
const TEXT = '--streaming --isl 200 --osl 32 --extra-inputs ignore_eos:true';

export const AIPERF_CASES = [
  aiperfCase(
    'chat',
    `${TEXT} ${CLOSED} --extra-inputs max_tokens:32 --goodput time_to_first_token:1000`,
  ),
  aiperfCase(
    'completions',
    `--endpoint-type completions ${TEXT} --request-rate 4 --arrival-pattern constant --request-count 40`,
  ),
  aiperfCase(
    'sessions',
    `${TEXT} --concurrency 4 --conversation-num 12 --session-turns-mean 3 --session-turn-delay-mean 200
    --shared-system-prompt-length 100 --user-context-prompt-length 300 --num-dataset-entries 12`,
  ),
  aiperfCase(
    'trace',
    '--streaming --input-file trace.jsonl --custom-dataset-type mooncake_trace',
    // AIPerf cannot make a trace's text with a tokenizer that is given as a path.
    { prepare: writeTrace, hubTokenizer: HUB_ID },
  ),
  aiperfCase('images', `${TEXT} ${CLOSED} --image-width-mean 64 --image-height-mean 64`),
  aiperfCase('embeddings', `--endpoint-type embeddings --isl 50 --batch-size 4 ${CLOSED}`, {
    generates: false,
  }),
  aiperfCase(
    'rankings',
    `--endpoint-type nim_rankings --rankings-passages-mean 4 --rankings-passages-prompt-token-mean 50
    --rankings-query-prompt-token-mean 10 ${CLOSED}`,
    { generates: false },
  ),
];
