import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { COMMON_WORDS } from '../../src/workload/synthetic/words.js';
import { cli, scratch } from '../support/cli.js';
import { DONE, event, mockServer, sendJson, sendStream, usage } from '../support/mock-server.js';
import { writeTokenizer } from '../support/tokenizer.js';

/** Each of these, with a space before it, is one token to the test tokenizer. */
const WORDS = COMMON_WORDS.filter((_, index) => index % 6 === 0).slice(0, 100);

export const text = (count, salt = 0) =>
  Array.from({ length: count }, (_, at) => ` ${WORDS[(at * 7 + salt) % WORDS.length]}`).join('');

/** A folder with the tokenizer `tok`, where `run(line)` runs a command line offline. */
export function workspace() {
  const cwd = scratch();
  writeTokenizer(join(cwd, 'tok'));
  const env = { HF_HUB_OFFLINE: '1', HF_HOME: join(cwd, 'hub') };
  const read = (...path) => readFileSync(join(cwd, ...path), 'utf8');
  return {
    cwd,
    read,
    run: (line, ...more) => cli([...line.trim().split(/\s+/), ...more], { cwd, env }),
    write: (name, content) => writeFileSync(join(cwd, name), content),
    list: (...path) => readdirSync(join(cwd, ...path)).sort(),
    json: (...path) => JSON.parse(read(...path)),
    csv: (...path) => parse(read(...path), { relax_column_count: true }),
  };
}

/** ShareGPT, where `length(conversation, message)` gives each message's tokens. */
export function shareGpt(conversations, messages, length = () => 8) {
  const rows = Array.from({ length: conversations }, (_, id) => ({
    id,
    conversations: Array.from({ length: messages }, (_, at) => ({
      from: at % 2 === 0 ? 'human' : 'gpt',
      value: at % 2 === 0 ? `${id}${text(length(id, at), id + at)}` : text(length(id, at), at),
    })),
  }));
  return JSON.stringify(rows);
}

/** A vLLM-like server that sends up to `maxTokens` tokens, the first after `ttftMs`. */
export function openAiServer(models, { ttftMs = 0, itlMs = 0, maxTokens = 12, cut = null } = {}) {
  const names = models.map((model) => model.id ?? model);
  const handle = ({ url, body }, response) => {
    if (/_profile$/.test(url)) return sendJson(response, 200, {});
    if (!/\/completions$/.test(url)) return sendJson(response, 404, { detail: 'Not Found' });
    if (!names.includes(body.model)) {
      const message = `The model \`${body.model}\` does not exist.`;
      return sendJson(response, 404, { object: 'error', message });
    }

    const tokens = Math.min(maxTokens, body.max_completion_tokens ?? body.max_tokens ?? maxTokens);
    const choice = (piece, key) =>
      body.messages ? { [key]: { content: piece } } : { text: piece };
    if (!body.stream) {
      const whole = { ...choice(text(tokens), 'message'), finish_reason: 'length' };
      return sendJson(response, 200, { choices: [whole] });
    }
    const events = Array.from({ length: tokens }, (_, at) => [
      ttftMs + at * itlMs,
      event({ choices: [choice(text(1, at), 'delta')] }),
    ]);
    const words = JSON.stringify(body.messages ?? body.prompt).split(' ').length;
    const steps = [...events, ...(body.stream_options ? [usage(tokens, words)] : []), DONE];
    return sendStream(response, cut ? cut(steps) : steps);
  };
  return mockServer(handle, { models });
}

/** Triton's metrics page for two GPUs. Each request adds 100, 10, 2000 and 20 µs to the counters. */
export function tritonMetrics(served) {
  const page = () => {
    const counters = { queue: 100, compute_input: 10, compute_infer: 2000, compute_output: 20 };
    const gauges = (gpu) => ({
      utilization: 0.5 + gpu / 4,
      power_usage: 200 + gpu,
      power_limit: 350,
      memory_used_bytes: 8e9,
      memory_total_bytes: 48e9,
    });
    return [
      `nv_inference_request_success{model="my_model"} ${served()}`,
      ...Object.entries(counters).map(
        ([stage, us]) => `nv_inference_${stage}_duration_us{model="my_model"} ${served() * us}`,
      ),
      ...[0, 1].flatMap((gpu) =>
        Object.entries(gauges(gpu)).map(
          ([name, value]) => `nv_gpu_${name}{gpu_uuid="GPU-${gpu}"} ${value}`,
        ),
      ),
    ].join('\n');
  };
  return mockServer(({ url }, response) =>
    url === '/metrics' ? response.end(page()) : sendJson(response, 404, {}),
  );
}

/**
 * An SGLang-like server. `/generate` streams the whole text so far, `perEvent` tokens at a time, and
 * `info` is its `/server_info`.
 */
export function sglangServer({ perEvent = 1, info = {} } = {}) {
  const pages = {
    '/v1/models': { data: [{ id: 'm' }] },
    '/model_info': { tokenizer_path: 'tok' },
    '/server_info': info,
  };
  return mockServer(({ method, url, body }, response) => {
    if (method === 'GET') return sendJson(response, pages[url] ? 200 : 404, pages[url] ?? {});
    if (url !== '/generate') return sendJson(response, 200, {});

    const asked = body.sampling_params.max_new_tokens;
    const steps = [];
    for (let tokens = 1; tokens <= asked; tokens += perEvent) {
      const meta_info = {
        prompt_tokens: body.text.trim().split(' ').length,
        completion_tokens: tokens,
        cached_tokens: 4,
        finish_reason: tokens === asked ? { type: 'length' } : null,
      };
      steps.push([tokens * 2, event({ text: text(tokens), meta_info })]);
    }
    return sendStream(response, [...steps, DONE]);
  });
}
