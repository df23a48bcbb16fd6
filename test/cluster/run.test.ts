import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { exportedRows, runJson, scratch } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token } from '../support/mock-server.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { findingOf, readJson, startCluster } from './cluster.js';
import { IMAGE } from './kubelet.js';

const SKEW = fileURLToPath(new URL('skewed-clock.cjs', import.meta.url));
const KEY = 'sk-CANARY-key-0123456789';
const HEADER = 'CANARY-header-0123456789';

function keyedServer() {
  const handle = ({ headers, body }, response) => {
    const isKnown = headers.authorization === `Bearer ${KEY}` && headers['x-tenant'] === HEADER;
    if (body.model !== 'served') return sendJson(response, 404, { error: 'no such model' });
    if (!isKnown) return sendJson(response, 401, { error: { message: 'no key' } });
    return sendStream(response, [[30, token('a')], token(' b'), DONE]);
  };
  return mockServer(handle, { models: ['served'] });
}

function allText(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true });
  const read = (file) => readFileSync(join(file.parentPath, file.name), 'latin1');
  return files.flatMap((file) => (file.isFile() ? read(file) : [])).join();
}

test('three pods, one with a skewed clock, send what one host does, and leave nothing behind', async () => {
  const [server, cluster] = [await keyedServer(), await startCluster()];
  cluster.kubelet.extraVariables = (index) =>
    index === 1 ? { NODE_OPTIONS: `--require=${SKEW}` } : {};
  const dataset = scratch();
  const lines = Array.from({ length: 80 }, (_, row) =>
    JSON.stringify({ prompt: `question ${row}` }),
  );
  // The copies' names would sort the other way round, if they were not numbered.
  writeFileSync(join(dataset, 'my prompts.jsonl'), lines.slice(0, 50).join('\n'));
  writeFileSync(join(dataset, 'myPrompts.jsonl'), lines.slice(50).join('\n'));
  const flags = [
    ...['--url', server.url, '--api-key', KEY, '--header', `X-Tenant: ${HEADER}`, '--no-preflight'],
    ...['--tokenizer', writeTokenizer(join(scratch(), 'tokenizer'), { merges: 50 })],
    ...['--dataset', dataset, '--seed', 7, '--rate', 400, '--requests', 61, '--max-concurrency', 7],
  ];

  const running = cluster.run(3, flags);
  const { code, summary, stdout, stderr } = await running.finished();
  const fromPods = server.requests.splice(0);
  expect(code).toBe(0);
  expect(summary.requests).toMatchObject({ due: 61, succeeded: 61 });
  expect(summary.latency_ms.ttft.count).toBe(61);
  expect(summary.client.hosts).toBe(3);
  expect(summary.tokens.output_source).toBe('tokenizer');
  expect(server.peak).toBeLessThanOrEqual(7);

  const alone = await runJson(flags);
  const bodies = (requests) => requests.map(({ text }) => text).sort();
  expect(bodies(fromPods)).toEqual(bodies(server.requests));
  expect(summary.tokens).toEqual(alone.summary.tokens);
  const rows = await exportedRows(running.folder);
  expect(rows.filter((row) => row.output_source === 'tokenizer')).toHaveLength(61);
  expect(summary.bodies_digest).toBe(alone.summary.bodies_digest);

  // Had the skew not been allowed for, pod 1 would have begun 90 s or 2 h from the others.
  expect(fromPods.at(-1).atMs - fromPods[0].atMs).toBeLessThan(20_000);
  const { pods } = readJson(running.folder, 'cluster.json');
  expect(pods.map(({ requests }) => requests.succeeded)).toEqual([21, 20, 20]);
  for (const [shard, { clock }] of pods.entries()) {
    const errorMs = Math.abs(clock.offset_ms - (shard === 1 ? 90_000 : 0));
    expect(errorMs).toBeLessThan(clock.uncertainty_ms + 100);
  }
  expect(findingOf(summary, 'clock-offset')).toMatch(/^Pod 1 .* 90.0 s ahead/);

  expect(readJson(running.folder, 'summary.json')).toEqual(summary);
  expect(readJson(running.folder, 'plan.json').command).toContain(dataset);
  expect(cluster.objects.size).toBe(0);
  const entries = [...cluster.kubelet.pods.values()];
  expect(await Promise.all(entries.map(({ ended }) => ended))).toEqual([0, 0, 0, 0]);

  const calls = cluster.calls.filter(({ input }) => !input?.includes('"kind":"Secret"'));
  const logs = entries.map(({ log }) => log);
  expect(
    [stdout, stderr, allText(running.folder), JSON.stringify(calls), logs].join(),
  ).not.toContain('CANARY');
});

test("preflight runs in the cluster, and its error reaches the user's terminal", async () => {
  const [server, cluster] = [await keyedServer(), await startCluster()];
  const { code, stdout, stderr } = await cluster.run(
    1,
    ['--url', server.url, '--model', 'servd', '--header', `X-Tenant: ${HEADER}`],
    {
      env: { OPENAI_API_KEY: KEY },
    },
  ).exited;

  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/--model served/);
  expect(cluster.objects.size).toBe(0);
});

test('a sweep runs all its trials on one Job, with fewer pods where a cap is small', async () => {
  const [server, cluster] = [await keyedServer(), await startCluster()];
  const { code, cwd, stderr } = await cluster.cli([
    ...['sweep', '--pods', 2, '--image', IMAGE, '--url', server.url, '--no-preflight'],
    ...['--api-key', KEY, '--header', `X-Tenant: ${HEADER}`],
    ...['--max-concurrency', '1,4', '--requests', 6, '--out', 'study'],
  ]).exited;

  expect(code, stderr).toBe(0);
  expect(server.requests).toHaveLength(12);
  const runs = readdirSync(join(cwd, 'study'), { recursive: true })
    .filter((name) => name.endsWith('cluster.json'))
    .map((name) => readJson(cwd, 'study', name));
  expect(runs.map(({ run, pods }) => [run, pods.length]).sort()).toEqual([
    [1, 1],
    [2, 2],
  ]);
  expect(cluster.kubelet.pods.size).toBe(3);
  expect(cluster.objects.size).toBe(0);
});

test('a sweep of withheld text gives the pods of each trial their own', async () => {
  const [server, cluster] = [await keyedServer(), await startCluster()];
  const { code, stderr } = await cluster.cli([
    ...['sweep', '--pods', 1, '--image', IMAGE, '--url', server.url, '--no-preflight'],
    ...['--api-key', KEY, '--header', `X-Tenant: ${HEADER}`, '--requests', 1],
    ...['--vary', 'extra-body={"pool":"east"},{"pool":"west"}', '--out', 'study'],
  ]).exited;

  expect(code, stderr).toBe(0);
  expect(server.requests.map(({ body }) => body.pool)).toEqual(['east', 'west']);
  expect(cluster.objects.size).toBe(0);
});
