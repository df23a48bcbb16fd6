import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readBlockFile } from '../../src/results/store/blocks.js';
import { startSim } from '../support/sim.js';
import { findingOf, readJson, startCluster, until } from './cluster.js';

/** A run that would last ten minutes, once the terminal has a success from each of its two pods. */
async function runUnderWay(flags = []) {
  const [sim, cluster] = await Promise.all([startSim(['--ttft', '5ms']), startCluster()]);
  const load = ['--rate', 40, '--duration', '10m', '--output-tokens', 2, '--no-preflight'];
  const running = cluster.run(2, ['--url', sim.url, ...load, ...flags]);
  const hasRecords = async (shard) => {
    const file = join(running.folder, 'parts', shard, 'worker-0.msgpack');
    if (!existsSync(file)) return false;
    for await (const { records } of readBlockFile(file)) if (records.length > 0) return true;
    return false;
  };
  await until(async () => (await hasRecords('0')) && hasRecords('1'));
  return { sim, cluster, running };
}

async function expectPartial({ running, sim }) {
  const { code, summary } = await running.finished();
  const { due, succeeded, failed, cancelled, unsent } = summary.requests;
  expect([code, summary.status, summary.client.hosts]).toEqual([1, 'partial', 2]);
  expect(succeeded).toBeGreaterThanOrEqual(2);
  expect(succeeded).toBeLessThanOrEqual((await sim.stats()).completed);
  expect(succeeded + failed + cancelled + unsent).toBe(due);
  expect(readJson(running.folder, 'summary.json')).toEqual(summary);
  return summary;
}

test("a killed pod stops the run, which keeps what it had delivered and Kubernetes' reason", async () => {
  const run = await runUnderWay(['--lost-after', '10m']);
  run.cluster.kubelet.pod(1).child.kill('SIGKILL');

  const summary = await expectPartial(run);
  expect(summary.stop_cause).toBe('broke');
  expect(findingOf(summary, 'pod-lost')).toMatch(
    /^Pod 1 \(.*-1-abcde\) was lost: Error, exit code 137/,
  );
  const { pods } = readJson(run.running.folder, 'cluster.json');
  expect(pods.map(({ lost }) => lost)).toEqual([null, 'Error, exit code 137']);
  expect(summary.requests.succeeded).toBeGreaterThan(pods[0].requests.succeeded);
  expect(run.cluster.objects.size).toBe(0);
});

test('a frozen pod is given up, and sends none of its backlog when it wakes', async () => {
  const run = await runUnderWay(['--lost-after', '2.5s']);
  const frozen = run.cluster.kubelet.pod(1);
  frozen.child.kill('SIGSTOP');

  const summary = await expectPartial(run);
  expect(findingOf(summary, 'pod-lost')).toMatch(/^Pod 1 .* sent no heartbeat for 2.50 s/);

  const before = (await run.sim.stats()).requests;
  frozen.child.kill('SIGCONT');
  expect(await frozen.ended).toBe(1);
  // About fifty requests were due during the freeze. One or two may have been in flight.
  expect((await run.sim.stats()).requests - before).toBeLessThan(10);
});

test('without their coordinator the pods stop by themselves, and what was fetched is kept', async () => {
  const run = await runUnderWay(['--lost-after', '2.5s']);
  const { kubelet } = run.cluster;
  kubelet.pod(2).child.kill('SIGKILL');

  const summary = await expectPartial(run);
  expect(findingOf(summary, 'coordinator-lost')).toMatch(/was lost: Error, exit code 137/);
  expect(readJson(run.running.folder, 'cluster.json').coordinator_lost).toMatch(/exit code 137/);

  // This cluster does not end the pods of a deleted Job.
  expect(await Promise.all([kubelet.pod(0).ended, kubelet.pod(1).ended])).toEqual([1, 1]);
  expect(kubelet.pod(0).log).toMatch(/ttft[\s\S]*The coordinator did not answer/i);
});

test('a pod with a wrong token is refused and named, and no load is sent', async () => {
  const [sim, cluster] = await Promise.all([startSim(), startCluster()]);
  cluster.kubelet.extraVariables = (index) =>
    index === 0 ? { LOADGEN_TOKEN: 'x'.repeat(64) } : {};
  const running = cluster.run(1, ['--url', sim.url, '--no-preflight']);
  const { code, stdout, stderr } = await running.exited;

  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/pod-not-started[\s\S]*refused the token/);
  expect(stderr).toContain('Pod 0');
  expect((await sim.stats()).requests).toBe(0);
  expect(existsSync(join(running.folder, 'plan.json'))).toBe(false);
  expect(cluster.objects.size).toBe(0);
});

test("a pod that never starts is named, with Kubernetes' reason", async () => {
  const cluster = await startCluster();
  const flags = ['--image', 'example.invalid/typo', '--start-timeout', '1ms'];
  const { code, stderr } = await cluster.run(1, flags).exited;

  expect(code).toBe(1);
  expect(stderr).toMatch(/Pod 0 \(.*-0-abcde\): ImagePullBackOff: .*example.invalid\/typo/);
  expect(cluster.objects.size).toBe(0);
});

test('the run outlives its terminal, and another can fetch it and interrupt it', async () => {
  const { sim, cluster, running } = await runUnderWay();
  running.child.kill('SIGKILL');
  const { stderr, cwd } = await running.exited;
  const journal = join(running.folder, 'parts', '0', 'worker-0.msgpack');
  const sizeAtDeath = statSync(journal).size;

  const words = /Get it with: loadgen (.*)/.exec(stderr)[1].split(' ');
  const fetching = cluster.cli([...words, '--out', 'run', '--json'], { cwd });
  await until(() => statSync(journal).size > sizeAtDeath);
  fetching.child.kill('SIGINT');
  const { code, stdout } = await fetching.exited;

  const summary = JSON.parse(stdout);
  expect([code, summary.stop_cause]).toEqual([130, 'interrupted']);
  expect(summary.requests.succeeded).toBe((await sim.stats()).completed);
  expect(cluster.objects.size).toBe(0);
});
