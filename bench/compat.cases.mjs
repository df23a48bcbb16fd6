/** The command lines that are given to both tools, and what is compared afterwards. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { AIPERF_CASES } from './compat.aiperf.mjs';
import { readPythonJson, tableRows } from './compat.readers.mjs';
import { MODEL } from './compat.server.mjs';
import { SGLANG_CASES } from './compat.sglang.mjs';

const readCsv = (...path) => parse(readFileSync(join(...path)), { relax_column_count: true });
const pick = (object, keys) => Object.fromEntries(keys.map((key) => [key, Number(object[key])]));

/** A value with strings masked and lists cut to one item. Numbers and booleans are kept. */
export function shapeOf(value) {
  if (Array.isArray(value)) return value.slice(0, 1).map(shapeOf);
  if (typeof value === 'string') return 'text';
  if (typeof value !== 'object' || value === null) return value;
  const names = Object.keys(value).sort();
  return Object.fromEntries(names.map((name) => [name, shapeOf(value[name])]));
}

/** Every cell that is not a number. */
function labelsOf(rows) {
  return rows.map((row) => row.filter((cell) => !/^[\d,.]*$/.test(cell)).join('|'));
}

function readVllm(folder, stdout) {
  const { loadgen_verdict: _, ...result } = readPythonJson(folder, 'result.json');
  const figures = ['completed', 'total_input_tokens', 'total_output_tokens', 'request_throughput'];
  const rates = ['request_goodput', 'output_throughput', 'input_sequence_throughput'];
  const times = ['median_ttft_ms', 'median_tpot_ms', 'median_itl_ms', 'median_e2el_ms'];
  return {
    layouts: {
      'JSON keys, in order': Object.keys(result),
      'table rows': tableRows(stdout),
    },
    figures: pick(
      result,
      [...figures, 'total_input_sequences', ...rates, ...times].filter((key) => key in result),
    ),
  };
}

/** The server gives no usage for embeddings, so vLLM reports 0 input tokens. */
function readVllmPooling(folder, stdout) {
  const { layouts, figures } = readVllm(folder, stdout);
  const { total_input_tokens: _, ...compared } = figures;
  return { layouts, figures: compared };
}

function readGenaiPerf(folder) {
  const [name] = readdirSync(join(folder, 'artifacts'));
  const artifacts = join(folder, 'artifacts', name);
  const { input_config: _, ...result } = readPythonJson(
    artifacts,
    'profile_export_genai_perf.json',
  );
  const { experiments, ...profile } = readPythonJson(artifacts, 'profile_export.json');
  const metrics = Object.entries(result).filter(([, { unit }]) => unit !== undefined);
  const keys = (object) => Object.keys(object).sort();
  return {
    layouts: {
      files: [name, ...readdirSync(artifacts).sort()],
      'JSON keys and units': keys(result).map(
        (key) => `${key} ${result[key].unit} ${keys(result[key])}`,
      ),
      'CSV rows and columns': labelsOf(readCsv(artifacts, 'profile_export_genai_perf.csv')),
      'profile export keys': [profile, experiments[0], experiments[0].requests[0]].flatMap(keys),
    },
    figures: Object.fromEntries(metrics.map(([key, { p50, avg }]) => [key, p50 ?? avg])),
  };
}

function readAnalyze(folder) {
  const rows = readCsv(folder, 'artifacts', 'analyze_export_genai_perf.csv');
  const [header, , second] = rows;
  const figures = Object.fromEntries(header.map((column, at) => [column, second[at]]));
  return {
    layouts: { files: readdirSync(join(folder, 'artifacts')).sort(), CSV: labelsOf(rows) },
    figures: pick(figures, [...header.slice(1, 4), ...header.slice(-3)]),
  };
}

function readAnalyzerCsv(folder) {
  const [header, cells] = readCsv(folder, 'results.csv');
  const row = Object.fromEntries(header.map((column, at) => [column, cells[at]]));
  const figures = ['Concurrency', 'Inferences/Second', 'p50 latency', 'Avg latency'];
  return {
    layouts: { columns: header },
    figures: pick(row, [...figures, 'Server Compute Infer']),
  };
}

function vllmCase(name, flags) {
  const line = ({ url, tokenizer }) => `bench serve --base-url ${url} --model ${MODEL} ${flags}
    --tokenizer ${tokenizer} --random-input-len 200 --random-output-len 32 --num-prompts 40
    --request-rate 4 --burstiness inf --max-concurrency 16 --goodput ttft:1000
    --percentile-metrics ttft,tpot,itl,e2el,client_queue_time --metric-percentiles 90,99.9
    --save-result --save-detailed --result-filename result.json --metadata tp=1`;
  return { name, tool: 'vllm', line, read: readVllm };
}

/** GenAI-Perf would ask localhost:9400 for GPU metrics unless it is given another page. */
function genaiFlags({ url, tokenizer }) {
  return `--tokenizer ${tokenizer} --isl 200 --osl 32 --streaming --num-prompts 20
    --server-metrics-url ${url}/dcgm/metrics`;
}

function genaiCase(type) {
  const line = (setting) => `profile -m ${MODEL} -u ${setting.url} --endpoint-type ${type}
    ${genaiFlags(setting)} --concurrency 4 --request-count 40 --extra-inputs ignore_eos:true
    --goodput time_to_first_token:1000`;
  return { name: `genai-perf-${type}`, tool: 'genai-perf', line, read: readGenaiPerf };
}

export const CASES = [
  vllmCase('vllm-completions', '--backend vllm'),
  vllmCase('vllm-chat', '--backend openai-chat --endpoint /v1/chat/completions'),
  {
    name: 'vllm-embeddings',
    tool: 'vllm',
    line: ({ url, tokenizer }) => `bench serve --base-url ${url} --model ${MODEL}
      --backend openai-embeddings --endpoint /v1/embeddings --tokenizer ${tokenizer}
      --random-input-len 200 --random-batch-size 4 --num-prompts 160 --max-concurrency 2
      --save-result --save-detailed --result-filename result.json`,
    read: readVllmPooling,
  },
  genaiCase('chat'),
  genaiCase('completions'),
  {
    name: 'genai-perf-analyze',
    tool: 'genai-perf',
    line: (setting) => `analyze -m ${MODEL} -u ${setting.url} --endpoint-type chat
      ${genaiFlags(setting)} --sweep-type concurrency --sweep-range 2:4 --request-count 12`,
    read: readAnalyze,
  },
  {
    name: 'genai-perf-triton',
    tool: 'genai-perf',
    needsTriton: true,
    line: ({ triton, ...setting }) => `profile -m ensemble -u ${new URL(triton.grpcUrl).host}
      ${genaiFlags(setting)} --measurement-interval 3000 -- -f results.csv --verbose-csv
      --collect-metrics --metrics-url ${triton.metricsUrl}`,
    read: readAnalyzerCsv,
  },
  ...AIPERF_CASES,
  ...SGLANG_CASES,
];
