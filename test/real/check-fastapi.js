/** Follows loadgen's error messages from a real FastAPI service's first 422 to a measurement. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { followAdvice, loadgen, measure, WORK } from './loadgen.js';
import { freePort, PROJECT, pythonWith, startServer } from './setup.js';

const python = await pythonWith('fastapi', ['fastapi', 'uvicorn']);
const port = await freePort();
const args = [
  '-B',
  '-m',
  'uvicorn',
  'fastapi-service:app',
  '--app-dir',
  join(PROJECT, 'test/real'),
];
const server = await startServer(python, [...args, '--host', '127.0.0.1', '--port', port], {
  port,
  readyRoute: '/prompts',
});
after(server.stop);

const load = ['--requests', 5, '--input-tokens', 20, '--output-tokens', 8];

/** Saves the template that an error offers, and returns its lines. */
function saveTemplate(stderr) {
  const template = /service\.yaml:\n([\s\S]*?)\n\s*Then run/.exec(stderr)?.[1];
  assert.ok(template, `No template was offered:\n${stderr}`);
  writeFileSync(join(WORK, 'service.yaml'), template);
  return template.split('\n');
}

test('a 422 is explained, and the template that is offered measures the service', async (t) => {
  const target = ['--url', `${server.url}/generate`, '--backend', 'vllm-generate'];
  const { code, stderr } = await loadgen([...target, ...load]);
  assert.equal(code, 1);
  assert.match(stderr, /requires "prompt" in the query string/);

  const lines = saveTemplate(stderr);
  t.diagnostic(`the template has ${lines.length} lines`);
  assert.ok(lines.length < 15);

  const summary = await followAdvice(stderr);
  assert.equal(summary.requests.succeeded, 5);
  assert.equal(summary.latency_ms.ttft, null);
  assert.ok(summary.not_measured['latency_ms.ttft']);
  assert.ok(summary.latency_ms.e2e.min >= 75);
});

test('a prompt reaches the query string unchanged', async () => {
  const prompt = 'a&b=c "d" {{model}} 100% #e + naïve 🙂\nline';
  writeFileSync(join(WORK, 'odd.jsonl'), `${JSON.stringify({ prompt })}\n`);
  writeFileSync(
    join(WORK, 'odd.yaml'),
    "path: /generate\nquery: { prompt: '{{prompt}}' }\ntext: text\n",
  );

  await measure([
    '--url',
    server.url,
    '--backend',
    'odd.yaml',
    '--dataset',
    'odd.jsonl',
    '--requests',
    1,
  ]);
  assert.equal((await (await fetch(`${server.url}/prompts`)).json()).at(-1), prompt);
});

test('a service that answers with no text is explained', async () => {
  const target = ['--url', `${server.url}/silent/generate`, '--backend', 'vllm-generate'];
  const { code, stderr } = await loadgen([...target, ...load]);
  assert.equal(code, 1);
  assert.match(stderr, /replies hold no text[\s\S]*\{"text":""\}/);
});

test('given only the host, it lists the routes that the service has', async () => {
  const { code, stderr } = await loadgen(['--url', server.url, ...load]);
  assert.equal(code, 1);
  assert.match(stderr, /accepts POST at: \/generate, \/silent\/generate, \/ask/);
});

test('a streaming service is measured after two rounds of advice', async () => {
  const first = await loadgen(['--url', server.url, '--endpoint', '/ask', ...load]);
  const request = saveTemplate(first.stderr).filter((line) => !/^\s*(framing|text):/.test(line));

  const target = ['--url', server.url, '--backend', 'service.yaml', ...load];
  const { stderr } = await loadgen(target);
  const reading = stderr.match(/^ +(framing: sse|text: piece\.answer)$/gm);
  assert.equal(reading?.length, 2, stderr);
  writeFileSync(join(WORK, 'service.yaml'), [...request, ...reading].join('\n'));

  const { summary } = await measure(target);
  assert.equal(summary.tokens.output, 5 * 8);
  assert.equal(summary.latency_ms.itl.count, 5 * 7);
});
