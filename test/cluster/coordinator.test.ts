import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { measureOffset } from '../../src/cluster/clock.js';
import { ControlApi } from '../../src/cluster/control-api.js';
import { Coordinator } from '../../src/cluster/coordinator.js';
import { CoordinatorClient } from '../../src/cluster/coordinator-client.js';
import { joinSecrets, secretsFrom, splitSecrets } from '../../src/cluster/credentials.js';
import {
  CHUNK_BYTES,
  Copier,
  listFiles,
  readChunk,
  writeChunk,
} from '../../src/cluster/file-copy.js';
import { readPodState } from '../../src/cluster/kubernetes/pod-watch.js';
import { clockRecord } from '../../src/cluster/record.js';
import { serve } from '../../src/cluster/service.js';
import { NO_SECRETS } from '../../src/core/secrets.js';
import { makePlan } from '../../src/options/make-plan.js';
import { readTarget } from '../../src/options/target.js';
import { scratch } from '../support/cli.js';
import { unusedPort } from './cluster.js';

const TOKEN = 'the-token-of-this-run';
const RETRYING = { retryForMs: 20_000 };

async function startCoordinator() {
  const timing = { startTimeoutMs: 100, lostAfterMs: 5000 };
  const coordinator = new Coordinator({ job: 'job', pods: 2, secrets: NO_SECRETS, ...timing });
  const controlApi = new ControlApi(coordinator, {
    work: scratch(),
    keepMs: 1000,
    onFinished() {},
  });
  const port = await unusedPort();
  const onWrongToken = (address) => coordinator.membership.countWrongToken(address);
  const settings = { token: TOKEN, addresses: ['127.0.0.1'], port, onWrongToken };
  onTestFinished(await serve({ ...coordinator.routes, ...controlApi.routes }, settings));

  const origin = `http://127.0.0.1:${port}`;
  const clientWith = (token) => new CoordinatorClient({ token, origin: async () => origin });
  const client = clientWith(TOKEN);
  const heartbeat = (index, uid) =>
    client.json('/heartbeat', { ...RETRYING, body: { index, uid, name: uid, run: 0 } });
  return {
    coordinator,
    routes: Object.keys({ ...coordinator.routes, ...controlApi.routes }),
    origin,
    client,
    clientWith,
    heartbeat,
  };
}

test("every route refuses any token but the run's, and a start that fails says so", async () => {
  const { coordinator, routes, clientWith } = await startCoordinator();
  for (const route of routes) {
    await expect(clientWith(`${TOKEN}x`).json(route, RETRYING)).rejects.toMatchObject({
      code: 'wrong-token',
    });
  }

  const { plan } = await makePlan({ url: '127.0.0.1:1' });
  await expect(coordinator.run({ plan, folder: join(scratch(), 'run') })).rejects.toThrow(
    `Pod 0 never joined.\nCalls refused for a wrong token: ${routes.length}`,
  );
});

test('the coordinator limits and validates requests, even with the token', async () => {
  const { origin, client, heartbeat } = await startCoordinator();
  const chunk = { offset: 0, bytes: Buffer.from('x'), wholeSize: 1 };
  const upload = (name, changes = {}) =>
    client.upload('/upload', name, { ...chunk, ...changes }, RETRYING);

  await upload('0/fine.txt');
  await expect(upload('../outside')).rejects.toThrow('file name is not allowed');
  await expect(upload('0/long', { bytes: Buffer.alloc(5 * 1024 * 1024) })).rejects.toThrow('4 MiB');
  await expect(upload('0/sparse', { offset: 1e9, wholeSize: null })).rejects.toThrow('leave a gap');
  await expect(client.json('/heartbeat', { ...RETRYING, body: [] })).rejects.toThrow(
    'not a JSON object',
  );
  await expect(heartbeat(2, 'stranger')).rejects.toThrow('from 0 to 1');

  const headers = { authorization: `Bearer ${TOKEN}`, 'x-loadgen-version': '0.0.0' };
  const reply = await fetch(`${origin}/status`, { headers });
  expect(await reply.json()).toMatchObject({ code: 'version-mismatch' });
});

test('a shard goes to one pod only, and a lost pod cannot rejoin', async () => {
  const { coordinator, heartbeat } = await startCoordinator();
  await heartbeat(0, 'first');
  await expect(heartbeat(0, 'replacement')).rejects.toMatchObject({ code: 'pod-replaced' });
  coordinator.membership.markLost(0, 'it was evicted');
  await expect(heartbeat(0, 'first')).rejects.toMatchObject({ code: 'pod-lost' });
});

test('a copy follows a log that grows and is replaced, though every chunk arrives twice', async () => {
  const [from, to] = [scratch(), scratch()];
  const [original, copy] = [from, to].map((folder) => join(folder, 'log.msgpack'));
  let sentBytes = 0;
  const copier = new Copier(
    (file, offset) => readChunk(join(from, file.name), file, offset),
    async (name, chunk) => {
      sentBytes += chunk.bytes.length;
      for (const _ of [1, 2]) await writeChunk(join(to, name), chunk);
    },
  );
  const pass = async () => copier.copy(await listFiles(from));

  writeFileSync(original, Buffer.alloc(CHUNK_BYTES + 5, 'abc'));
  await pass();
  appendFileSync(original, 'more');
  await pass();
  expect(readFileSync(copy).equals(readFileSync(original))).toBe(true);
  expect(sentBytes).toBe(CHUNK_BYTES + 9);

  appendFileSync(original, 'last');
  const stale = await listFiles(from);
  writeFileSync(`${original}.tmp`, 'recounted');
  renameSync(`${original}.tmp`, original);
  expect([await copier.copy(stale), await pass()]).toEqual([false, true]);
  expect(readFileSync(copy, 'utf8')).toBe('recounted');
});

test('the true clock offset lies within the uncertainty, however the delays are split', async () => {
  const delays = fc.array(fc.nat(50_000), { minLength: 16, maxLength: 16 });
  const property = fc.asyncProperty(fc.integer(), delays, async (offsetUs, delaysUs) => {
    const waits = [...delaysUs];
    let trueUs = 0;
    const sample = (shiftUs) => ({ clockUs: trueUs + shiftUs, epochMs: 0 });
    const ask = async () => {
      trueUs += waits.shift();
      const theirs = sample(0);
      trueUs += waits.shift();
      return theirs;
    };

    const { clockUs, uncertaintyUs } = await measureOffset(ask, () => sample(offsetUs));
    expect(Math.abs(clockUs - offsetUs)).toBeLessThanOrEqual(uncertaintyUs);
    expect(uncertaintyUs * 2).toBeLessThanOrEqual(delaysUs[0] + delaysUs[1]);
  });
  await fc.assert(property, { seed: 1 });
});

test('drift is only what measurement error cannot explain', () => {
  const at = (clockUs) => ({ clockUs, wallMs: 0, uncertaintyUs: 500 });
  const driftTo = (atEnd) => clockRecord({ atStart: at(0), atEnd }).drift_ms;
  expect([driftTo(at(900)), driftTo(at(-4000)), driftTo(null)]).toEqual([0, -3, null]);
});

test("secrets come through a pod's environment as they were typed", () => {
  const options = {
    url: ['grpc://user:p%40ss@server:8001?sig=a%2Fb&plain=1'],
    apiKey: 'key',
    header: ['X-Tenant: blue'],
    extraBody: '{"api_key": "k", "top_k": 1}',
    proxy: 'http://name:p%3Aw@proxy:3128',
  };
  const { publicOptions, env } = splitSecrets(options);
  expect(readTarget(joinSecrets(publicOptions, secretsFrom(env)))).toEqual(readTarget(options));
});

test.each([
  [
    {
      conditions: [
        { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'No cpu.' },
      ],
    },
    'waiting',
    'Unschedulable: No cpu',
  ],
  [
    { phase: 'Failed', reason: 'Evicted', message: 'Low on memory' },
    'ended',
    'Evicted: Low on memory',
  ],
  [
    {
      containerStatuses: [
        { name: 'loadgen', state: { terminated: { reason: 'OOMKilled', exitCode: 137 } } },
      ],
    },
    'ended',
    'OOMKilled, exit code 137',
  ],
  [
    {
      containerStatuses: [{ name: 'loadgen', state: { waiting: { reason: 'InvalidImageName' } } }],
    },
    'ended',
    'InvalidImageName',
  ],
])("reads Kubernetes' reason from %j", (status, stage, reason) => {
  expect(readPodState({ metadata: { name: 'pod' }, status })).toMatchObject({ stage, reason });
});
