/** Measures the simulator through a real nginx, whose gzip holds a stream back. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { CLI, loadgenJson, measure, WORK } from './loadgen.js';
import { condaPrograms, freePort, startServer } from './setup.js';

const [simPort, port] = [await freePort(), await freePort()];
const simFlags = ['--port', simPort, '--ttft', '50ms', '--itl', '20ms'];
const sim = await startServer(process.execPath, [CLI, 'sim', ...simFlags], {
  port: simPort,
  readyRoute: '/v1/models',
});
after(sim.stop);

const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
  (name) => `${name}_temp_path ${join(WORK, name)};`,
);
const config = `
user ${userInfo().username}; daemon off; master_process off; pid ${join(WORK, 'nginx.pid')}; error_log stderr;
events {}
http {
  access_log off; ${temporary.join(' ')}
  gzip on; gzip_types text/event-stream application/json;
  proxy_http_version 1.1;
  proxy_ignore_headers X-Accel-Buffering;
  server {
    listen 127.0.0.1:${port};
    location /held/ { proxy_pass ${sim.url}/; }
    location /flushed/ { proxy_pass ${sim.url}/; proxy_buffering off; }
  }
}`;
writeFileSync(join(WORK, 'nginx.conf'), config);
const program = join(await condaPrograms('nginx', ['nginx']), 'nginx');
const nginx = await startServer(program, ['-e', 'stderr', '-c', join(WORK, 'nginx.conf')], {
  port,
  readyRoute: '/held/v1/models',
});
after(nginx.stop);

const GZIP = ['--header', 'Accept-Encoding: gzip'];
/** From the first of 50 tokens to the last. */
const STREAM_MS = 49 * 20;

async function latencies(t, path, flags) {
  const load = ['--requests', 10, '--max-concurrency', 5, '--output-tokens', 50];
  const { summary } = await measure(['--url', `${nginx.url}/${path}/v1`, ...load, ...flags]);
  const { ttft, e2e } = summary.latency_ms;
  t.diagnostic(`median TTFT ${ttft.p50} ms, end to end ${e2e.p50} ms`);
  assert.equal(summary.tokens.output, 10 * 50);
  return { streamMs: e2e.p50 - ttft.p50 };
}

test('a run is not compressed unless it asks to be', async (t) => {
  assert.ok((await latencies(t, 'held', [])).streamMs > STREAM_MS * 0.8);
});

test('the first token is timed when gzip releases it', async (t) => {
  assert.ok((await latencies(t, 'held', GZIP)).streamMs < STREAM_MS * 0.2);
});

test('a compressed stream that is flushed keeps its timing', async (t) => {
  assert.ok((await latencies(t, 'flushed', GZIP)).streamMs > STREAM_MS * 0.8);
});

for (const [path, isHeld] of [
  ['held', true],
  ['flushed', false],
]) {
  test(`check tells that the compressed stream is ${path}`, async () => {
    const { replicas } = await loadgenJson(['check', '--url', `${nginx.url}/${path}/v1`]);
    const [{ buffered, buffered_if_compressed: compressed }] = replicas;
    assert.deepEqual([buffered.value, compressed.value], [false, isHeld]);
    assert.match(compressed.evidence, /compressed with gzip/);
  });
}
