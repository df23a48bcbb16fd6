/** `npm run check:kubernetes [WORD]`: the built CLI and the real kubectl against a real control plane. */
import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startSimulator } from '../../dist/src/sim/launch.js';
import { IMAGE } from '../cluster/kubelet.js';
import { NAMESPACE, startKubernetes, until } from './kubernetes-cluster.js';
import { readJson, startCommand, startLoadgen, succeeded, WORK } from './loadgen.js';

const cluster = await startKubernetes(WORK);
const sim = await startSimulator(['--ttft', '100ms', '--itl', '5ms']);
const POD_FLAGS = ['--image', IMAGE, '--namespace', NAMESPACE];
const LONG_LOAD = ['--url', sim.url, '--rate', 30, '--output-tokens', 8];
const OPTIONS = { env: cluster.env, timeout: 600_000 };

// The pods must end before their folder is removed.
process.prependListener('exit', () => {
  for (const { child } of cluster.kubelet.pods.values()) child?.kill('SIGKILL');
});

const loadgen = (...args) => startLoadgen(args, OPTIONS);
const kubectl = (args, input) =>
  succeeded(startCommand(['kubectl', ...args, '-n', NAMESPACE], { ...OPTIONS, input }));
const overPods = (pods, ...args) =>
  loadgen('k8s', 'run', '--pods', pods, ...POD_FLAGS, '--json', ...args);
const resetServer = () => fetch(`${sim.url}/sim/reset`, { method: 'POST' });
const serverStats = async () => (await fetch(`${sim.url}/sim/stats`)).json();
const loadStarted = () => until('load', async () => (await serverStats()).completed > 60);

function nothingLeft() {
  const lists = ['pods', 'services', 'secrets'].map(
    (kind) => `/api/v1/namespaces/${NAMESPACE}/${kind}`,
  );
  return until('every object to be removed', async () => {
    const found = await Promise.all(
      [...lists, '/apis/batch/v1/jobs'].map((path) => cluster.api(path)),
    );
    return found.every(({ items }) => items.length === 0);
  });
}

function writeDataset(path) {
  const row = (_, number) =>
    JSON.stringify({ prompt: `question ${number} ${'and so on '.repeat(300)}` });
  writeFileSync(path, Array.from({ length: 1000 }, row).join('\n'));
}

async function sameAsOneHost() {
  writeDataset(join(WORK, 'prompts.jsonl'));
  const flags = [
    ...['--url', sim.url, '--dataset', 'prompts.jsonl'],
    ...['--rate', 200, '--requests', 600, '--max-concurrency', 20, '--output-tokens', 16],
    ...['--seed', 5, '--no-preflight'],
  ];
  const summary = JSON.parse(await succeeded(overPods(3, ...flags, '--out', 'pods')));
  const pods = await serverStats();
  await resetServer();
  await succeeded(loadgen(...flags));

  assert.equal(pods.body_digest, (await serverStats()).body_digest);
  assert.ok(pods.peak_open <= 20, `${pods.peak_open} requests were open`);
  const { requests, tokens, client } = summary;
  assert.deepEqual(
    [client.hosts, requests.due, requests.succeeded, tokens.input, tokens.output],
    [3, 600, pods.requests, pods.input_tokens, pods.output_tokens],
  );
  const clocks = readJson('pods', 'cluster.json').pods.map(({ clock }) => clock.uncertainty_ms);
  return `${pods.requests} requests, at most ${pods.peak_open} of 20 open, clocks good to ${Math.max(...clocks)} ms`;
}

async function deletedPod() {
  const direct = ['--coordinator', `127.0.0.1:${cluster.kubelet.port}`];
  const running = overPods(2, ...LONG_LOAD, '--duration', '10m', '--no-preflight', ...direct);
  await loadStarted();
  await kubectl(['delete', 'pod', cluster.kubelet.pod(1).pod.metadata.name, '--wait=false']);

  const { code, stdout } = await running.exited;
  const { status, requests, verdict } = JSON.parse(stdout);
  assert.deepEqual([code, status], [1, 'partial']);
  assert.match(JSON.stringify(verdict), /Shard 1: Its pod was told to end \(SIGTERM\)/);
  assert.equal(requests.succeeded, (await serverStats()).completed);
  assert.equal(cluster.kubelet.pods.size, 3, 'The pod was replaced.');
}

async function killedPod() {
  const running = overPods(2, ...LONG_LOAD, '--duration', '10m');
  await loadStarted();
  cluster.kubelet.pod(0).child.kill('SIGKILL');
  assert.match((await running.exited).stdout, /Pod 0 \S+ was lost: Error, exit code 137/);
  assert.equal(cluster.kubelet.pods.size, 3, 'The pod was replaced.');
}

async function closedTerminal() {
  const running = overPods(2, ...LONG_LOAD, '--requests', 200, '--no-preflight');
  await loadStarted();
  running.child.kill('SIGHUP');
  const [, words] = /Get it with: loadgen (.*)/.exec((await running.exited).stderr);
  await until('the end of the run', () => cluster.kubelet.pod(2).log !== '');

  const summary = JSON.parse(await succeeded(loadgen(...words.split(' '), '--json')));
  assert.deepEqual([summary.status, summary.requests.succeeded], ['complete', 200]);
}

async function refusedPods() {
  writeFileSync(join(WORK, 'root.yaml'), 'spec: {securityContext: {runAsUser: 0}}');
  const flags = ['--pod-template', 'root.yaml', '--start-timeout', '5s'];
  const { code, stderr } = await overPods(1, ...flags).exited;
  assert.equal(code, 1);
  assert.match(stderr, /Pod 0 was never made: .*violates PodSecurity/);
}

async function rendered(pods) {
  const flags = [
    '--url',
    sim.url,
    '--dataset',
    'rows.jsonl',
    '--requests',
    30,
    '--max-concurrency',
    6,
  ];
  const own = [
    '--pods',
    pods,
    ...POD_FLAGS,
    '--results-claim',
    `results-${pods}`,
    '--output-tokens',
    8,
  ];
  writeDataset(join(cluster.kubelet.claimFolder('loadgen-data'), 'rows.jsonl'));
  const manifests = await succeeded(loadgen('k8s', 'render', ...own, ...flags));
  await kubectl([
    'create',
    'secret',
    'generic',
    'loadgen',
    `--from-literal=LOADGEN_TOKEN=${'t'.repeat(32)}`,
  ]);
  await kubectl(['apply', '--filename=-'], manifests);
  await kubectl(['wait', 'job/loadgen', '--for=condition=complete', '--timeout=120s']);

  assert.match(cluster.kubelet.pod(pods === 1 ? 0 : pods).log, /ttft[\s\S]*Saved in/i);
  const runs = join('claims', `results-${pods}`, 'loadgen-runs');
  const { requests, client } = readJson(runs, readdirSync(join(WORK, runs))[0], 'summary.json');
  assert.deepEqual([requests.succeeded, client.hosts], [30, pods]);
  await kubectl(['delete', 'job,service,secret', 'loadgen', '--ignore-not-found']);
}

async function capacity() {
  const slots = await startSimulator(['--ttft', '200ms', '--slots', '8']);
  const flags = ['--url', slots.url, '--output-tokens', 1, '--slo', 'ttft.p90=600ms', '--json'];
  const search = ['--min-rate', 20, '--precision', '10%', '--duration', '4s'];
  const study = loadgen(
    'capacity',
    '--pods',
    2,
    ...POD_FLAGS,
    ...flags,
    ...search,
    '--out',
    'capacity',
  );
  const result = JSON.parse(await succeeded(study).finally(() => slots.stop()));
  assert.ok(Math.abs(result.capacity_rps / 40 - 1) < 0.15, `It found ${result.capacity_rps}.`);
  assert.ok(existsSync(join(WORK, 'capacity', 'report.html')));
  return `${result.capacity_rps} requests/s, of 40 by construction`;
}

const CHECKS = {
  'three pods send the bodies of one host, within the cap, and count as the server does':
    sameAsOneHost,
  'a deleted pod delivers what it measured, and is not replaced': deletedPod,
  'a killed pod is named, and is not replaced': killedPod,
  'the run of a closed terminal can be fetched': closedTerminal,
  'pods that admission refuses are named, with the reason': refusedPods,
  'the rendered Job of one pod completes': () => rendered(1),
  'the rendered Job of three pods completes': () => rendered(3),
  'capacity works over pods': capacity,
};

try {
  const chosen = Object.entries(CHECKS).filter(([name]) => name.includes(process.argv[2] ?? ''));
  assert.ok(chosen.length > 0, 'No check has that word in its name.');
  console.log(`Kubernetes ${(await cluster.api('/version')).gitVersion}`);
  for (const [name, check] of chosen) {
    cluster.kubelet.pods.clear();
    await resetServer();
    const detail = await check();
    await nothingLeft();
    console.log(`ok: ${name}${detail ? ` (${detail})` : ''}`);
  }
} finally {
  await sim.stop();
  await cluster.stop();
}
