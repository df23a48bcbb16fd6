/** Records traffic through a real LiteLLM proxy, and replays its log as docs/recipes.md says. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { waitUntil } from '../../dist/src/io/wait.js';
import { startSimulator } from '../../dist/src/sim/launch.js';
import { MASTER_KEY, startLiteLlm } from './litellm-server.js';
import { measure, WORK } from './loadgen.js';

const REQUESTS = 12;
const SEED = '9007199254740993';
const TOOLS = [{ type: 'function', function: { name: 'find', parameters: { type: 'object' } } }];
const FIELDS = [
  ...['time=startTime', 'body=model_parameters', 'messages=messages', 'model=model_group'],
  'tenant=end_user',
];

const simulator = await startSimulator(['--model', 'm', '--ttft', '5ms', '--itl', '1ms']);
after(() => simulator.stop());

function bodyOf(index) {
  return {
    model: 'm',
    messages: [{ role: 'user', content: `Question ${index}: naïve "quoted" 🙂` }],
    user: index % 3 === 0 ? 'small' : 'big',
    max_tokens: 4 + index,
    temperature: 0.5,
    ...(index % 2 === 0 && { stream: true, stream_options: { include_usage: true } }),
    ...(index % 4 === 0 && { tools: TOOLS }),
  };
}

/** Saves the log as it was posted, one batch a line, and returns its rows in order of time. */
async function recordLog() {
  const proxy = await startLiteLlm(simulator.url, 'm');
  const rows = () => proxy.batches.flatMap((batch) => JSON.parse(batch));
  try {
    for (let index = 0; index < REQUESTS; index++) {
      const headers = {
        authorization: `Bearer ${MASTER_KEY}`,
        'content-type': 'application/json',
        'x-litellm-session-id': `session-${index % 3}`,
      };
      const body = JSON.stringify(bodyOf(index)).replace('{', `{"seed":${SEED},`);
      const url = `${proxy.url}/v1/chat/completions`;
      const response = await fetch(url, { method: 'POST', headers, body });
      assert.equal(response.status, 200, await response.text());
      await delay(40 * index);
    }
    await waitUntil(async () => rows().length >= REQUESTS, { intervalMs: 200, timeoutMs: 30_000 });
  } finally {
    await proxy.stop();
  }

  console.log(`LiteLLM ${proxy.version} logged ${proxy.batches.length} batches.`);
  writeFileSync(join(WORK, 'litellm.jsonl'), proxy.batches.join('\n'));
  return rows().sort((one, other) => one.startTime - other.startTime);
}

/** Passes requests on to the simulator, and keeps their bodies. */
async function startTap() {
  const bodies = [];
  const server = createServer(async (request, response) => {
    const body = (await text(request)) || undefined;
    if (body?.includes('"seed"')) bodies.push(body);
    const reply = await fetch(simulator.url + request.url, { method: request.method, body });
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') });
    for await (const chunk of reply.body) response.write(chunk);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { bodies, url: `http://127.0.0.1:${server.address().port}` };
}

function replay(url, fields, more) {
  const mapping = fields.flatMap((field) => ['--dataset-field', field]);
  return measure(['--url', url, '--dataset', 'litellm.jsonl', ...mapping, ...more]);
}

const logged = await recordLog();

test('the log gives the requests that the clients sent, at their times', async () => {
  const tap = await startTap();
  const { summary, rows } = await replay(tap.url, FIELDS, ['--verbatim']);

  assert.equal(summary.requests.succeeded, REQUESTS);
  assert.equal(summary.by_workload.small.requests.succeeded, REQUESTS / 3);
  assert.equal(summary.latency_ms.ttft.count, REQUESTS / 2);
  for (let index = 0; index < REQUESTS; index++) {
    const sent = tap.bodies.find((body) => body.includes(`Question ${index}:`));
    assert.match(sent, new RegExp(`"seed": ?${SEED}`));
    const parsed = JSON.parse(sent);
    for (const [name, value] of Object.entries(bodyOf(index))) {
      assert.deepEqual(parsed[name], value, `${name} in ${sent}`);
    }
  }

  for (const { conversation, due_ms: dueMs, input_tokens, output_tokens } of rows) {
    const { startTime, prompt_tokens, completion_tokens } = logged[conversation];
    assert.ok(Math.abs(dueMs - (startTime - logged[0].startTime) * 1000) < 0.01);
    assert.deepEqual([input_tokens, output_tokens], [prompt_tokens, completion_tokens]);
  }
});

test('without --verbatim, its sessions are streamed to the logged lengths', async () => {
  const fields = [...FIELDS, 'session=trace_id', 'output-tokens=completion_tokens'];
  const { summary } = await replay(simulator.url, fields, ['--trace-speed', 4]);

  assert.equal(summary.sessions.completed, 3);
  assert.equal(summary.latency_ms.ttft.count, REQUESTS);
  assert.equal(
    summary.tokens.output,
    logged.reduce((sum, row) => sum + row.completion_tokens, 0),
  );
});
