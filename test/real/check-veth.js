/**
 * Kernel timestamps across a network device: the client and the simulator are in two network
 * namespaces, joined by a veth pair. It needs Linux, root and iproute2.
 */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { ENV, measure, startCommand, startLoadgen, succeeded } from './loadgen.js';
import { PROJECT } from './setup.js';

const BLOCK_WORKER = join(PROJECT, 'test/support/block-worker.cjs');
const [CLIENT, SERVER] = ['client', 'server'].map((side) => `loadgen-${side}-${process.pid}`);
const SERVER_URL = 'http://10.213.0.2:8000';

const ip = (line) => execFileSync('ip', line.split(' '));
const nodeIn = (namespace) => ['ip', 'netns', 'exec', namespace, process.execPath];

for (const namespace of [CLIENT, SERVER]) {
  ip(`netns add ${namespace}`);
  process.on('exit', () => ip(`netns delete ${namespace}`));
}
ip(`link add wire netns ${CLIENT} type veth peer name wire netns ${SERVER}`);
for (const [index, namespace] of [CLIENT, SERVER].entries()) {
  ip(`-n ${namespace} address add 10.213.0.${index + 1}/24 dev wire`);
  for (const device of ['lo', 'wire']) ip(`-n ${namespace} link set ${device} up`);
}

const timing = ['--ttft', '200ms', '--itl', '400ms'];
const simulator = startLoadgen(['sim', '--host', '10.213.0.2', ...timing], {
  node: nodeIn(SERVER),
}).child;
after(() => simulator.kill());
await once(simulator.stdout, 'data');

async function askSimulator(route, method) {
  const script = `fetch('${SERVER_URL}/sim/${route}', { method: '${method}' }).then(async (reply) => console.log(await reply.text()))`;
  return JSON.parse(await succeeded(startCommand([...nodeIn(CLIENT), '-e', script])));
}

/** The sorted TTFT errors of a run whose worker is blocked for 150 ms in every 350. */
async function blockedRun(timestamps) {
  await askSimulator('record', 'POST');
  const { summary, rows } = await measure(
    [
      ...['--url', SERVER_URL, '--timestamps', timestamps, '--request-id-header', 'x-request-id'],
      ...['--rate', 100, '--requests', 500, '--output-tokens', 4, '--workers', 1],
    ],
    {
      node: [...nodeIn(CLIENT), '--require', BLOCK_WORKER],
      env: { ...ENV, BLOCK_MS: 150, RUN_MS: 200 },
    },
  );
  assert.equal(summary.client.timestamps, timestamps);

  const { requests } = await askSimulator('requests', 'GET');
  const truths = new Map(requests.map((truth) => [truth.id, truth]));
  const errorsMs = rows.map((row) => {
    const truth = truths.get(`${row.conversation}-0`);
    return Math.abs(row.ttft_ms - (truth.first_token_us - truth.arrival_us) / 1000);
  });
  assert.equal(errorsMs.length, 500);
  return errorsMs.sort((left, right) => left - right);
}

test('a blocked worker moves TTFT in user space, and not on kernel timestamps', async (t) => {
  const [kernel, user] = [await blockedRun('kernel'), await blockedRun('user')];
  for (const [name, errorsMs] of Object.entries({ kernel, user })) {
    t.diagnostic(
      `${name}: TTFT error p50 ${errorsMs[250].toFixed(2)} ms, p90 ${errorsMs[450].toFixed(2)} ms`,
    );
  }
  // What remains is mostly the simulator's delay in reading a burst of requests.
  assert.ok(kernel[450] < 10);
  assert.ok(user[450] > 50);
});
