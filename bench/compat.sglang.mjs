/** The command lines that are given to SGLang's benchmark and to loadgen, and what is compared. */
import { readdirSync } from 'node:fs';
import { readPythonJson, tableRows } from './compat.readers.mjs';

const SIZES = ['completed', 'total_input_tokens', 'total_output_tokens', 'concurrency'];
const RATES = ['request_throughput', 'input_throughput', 'output_throughput', 'request_goodput'];
const TIMES = ['ttft', 'tpot', 'itl', 'e2e_latency'].map((metric) => `median_${metric}_ms`);
/** loadgen asks for the server's token counts, and sends no field whose value is null. */
const UNCOMPARED_FIELDS = ['stream_options', 'lora_path'];

const RANDOM = `--dataset-name random-ids --num-prompts 40 --random-input-len 200
  --random-output-len 32 --random-range-ratio 1`;
const SHARED_PREFIX = `--dataset-name generated-shared-prefix --gsp-num-groups 5
  --gsp-prompts-per-group 8 --gsp-system-prompt-len 300 --gsp-question-len 50 --gsp-output-len 32`;

function readSglang(folder, stdout) {
  const name = readdirSync(folder).find((file) => file.endsWith('.jsonl'));
  const { loadgen_verdict: _, ...result } = readPythonJson(folder, name);
  return {
    layouts: {
      file: [name],
      'JSON keys, in order': Object.keys(result),
      'table rows': tableRows(stdout),
    },
    figures: Object.fromEntries([...SIZES, ...RATES, ...TIMES].map((key) => [key, result[key]])),
  };
}

function sglangCase(name, flags) {
  const line = ({ url, tokenizer }) => `-m sglang.benchmark.server_traffic --base-url ${url}
    --tokenizer ${tokenizer} --max-concurrency 4 --goodput ttft:1000 --output-details ${flags}`;
  return { name, tool: 'sglang', line, read: readSglang, uncomparedFields: UNCOMPARED_FIELDS };
}

export const SGLANG_CASES = [
  sglangCase('sglang-generate', RANDOM),
  sglangCase('sglang-completions', `--backend sglang-oai ${RANDOM}`),
  sglangCase('sglang-shared-prefix', `--backend sglang-oai-chat ${SHARED_PREFIX}`),
];
