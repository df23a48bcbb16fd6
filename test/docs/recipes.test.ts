import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startCluster } from '../cluster/cluster.js';
import { IMAGE } from '../cluster/kubelet.js';
import { chartsIn } from '../support/charts.js';
import { scratch } from '../support/cli.js';
import { mockServer, sendStream } from '../support/mock-server.js';
import { INSTANT, startSim } from '../support/sim.js';
import { RECIPES, runRecipe } from './run-recipe.js';

test('every recipe has a test', () => {
  const tests = readFileSync(new URL(import.meta.url), 'utf8');
  expect([...RECIPES.keys()].filter((title) => !tests.includes(title))).toEqual([]);
});

test('a fleet is sized', async () => {
  const sim = await startSim(INSTANT);
  const { code, stdout, stderr, readJson } = await runRecipe('Size a fleet', {
    'localhost:8000': `${sim.url} --min-rate 100 --max-rate 100 --arrival constant --workers 1`,
    '1024 --output-tokens 256': '8 --output-tokens 2',
    'ttft.p90=500ms --slo tpot.p90=50ms': 'ttft.p50=60s',
    '--target-rate 500': '--target-rate 450',
    '--budget 10m': '--budget 10m --duration 0.3',
  });
  expect(code, stderr).toBe(0);

  const { interval_rps, fleet } = readJson('fleet', 'result.json');
  const replicas = Math.ceil(450 / interval_rps[0]);
  expect(fleet).toMatchObject({ replicas, cost_per_hour: replicas * 3 });
  expect(stdout).toMatch(/^Capacity: /m);
  expect(stdout).toContain(`450 requests/s needs ${replicas} replicas`);
});

test('a gateway that buffers streams is found out', async () => {
  const timing = ['--ttft', '0', '--itl', '8ms'];
  const [server, gateway] = await Promise.all([
    startSim(timing),
    startSim([...timing, '--fault', 'buffered']),
  ]);
  const { code, stdout, stderr } = await runRecipe('Test through a gateway', {
    'localhost:8000': server.url,
    'localhost:8001': gateway.url,
    '--rate 10 --duration 2m': '--requests 2 --output-tokens 4 --workers 1 --no-preflight',
  });

  expect(code, stderr).toBe(0);
  expect(stdout).toContain('buffered-stream');
  expect(stdout).toMatch(/^figure +direct +gateway /m);
});

test('a run is spread over pods', async () => {
  const [sim, cluster] = await Promise.all([startSim(INSTANT), startCluster()]);
  const replace = {
    'registry.example.com/loadgen:0.1.0': IMAGE,
    docker: ':',
    '--pods 4': '--pods 1',
    'http://vllm:8000': sim.url,
    '--duration 5m': '--requests 6 --output-tokens 2',
  };
  const { code, stderr, readJson } = await runRecipe('Run on Kubernetes', replace, { cluster });

  expect(code, stderr).toBe(0);
  expect(readJson('pods', 'summary.json').requests.succeeded).toBe(6);
  expect(cluster.objects.size).toBe(0);
});

test("vLLM's command line gives vLLM's table and file, and a verdict", async () => {
  const sim = await startSim(INSTANT);
  const { code, stdout, stderr, readJson } = await runRecipe('Move from another tool', {
    'http://localhost:8000': sim.url,
    '200 --request-rate 10': '4 --request-rate 100 --workers 1',
  });

  expect(code, stderr).toBe(0);
  expect(readJson('vllm.json')).toMatchObject({ completed: 4, total_output_tokens: 4 * 128 });
  expect(stdout).toContain('Serving Benchmark Result');
  expect(stdout + stderr).toMatch(/^Verdict /m);
});

test('a deployment is gated in CI', async () => {
  const sim = await startSim(INSTANT);
  const title = 'Gate a deployment';
  const shorter = {
    'localhost:8000': sim.url,
    '--rate 20 --duration 2m': '--requests 10 --output-tokens 4 --workers 1',
    '500ms': '50s',
    '>=2000': '>=0.01',
  };

  // Ten requests meet the limits, but cannot show that a p99 holds.
  const strict = await runRecipe(title, shorter);
  expect(strict.code, strict.stderr).toBe(4);
  expect(strict.read('slo.xml')).toMatch(/tests="4" failures="0" errors="[34]" skipped="0"/);
  expect(strict.read('slo.md')).toContain('**INCONCLUSIVE.**');

  const lenient = await runRecipe(title, { ...shorter, ' --strict': '', baseline: 'candidate' });
  expect(lenient.code, lenient.stderr).toBe(0);
  expect(lenient.read('slo.xml')).toContain('failures="0" errors="0"');
  expect(lenient.read('regression.xml').match(/(?<=<testcase name=")[^"]*/g)).toEqual([
    'gate',
    ...['ttft.p90', 'tpot.p50', 'errors'].map((name) => `candidate (2): ${name} within 10%`),
  ]);
});

test('two GPU types are put on one chart', async () => {
  const [slow, fast] = await Promise.all([startSim(['--itl', '60ms']), startSim(['--itl', '2ms'])]);
  const { code, stderr, readJson, read } = await runRecipe('Compare two GPU types', {
    'localhost:8000': slow.url,
    'localhost:8001': fast.url,
    '1..256': '1,2 --workers 1',
    'duration: 1m': 'requests: 4',
    'input-tokens: 1024': 'input-tokens: 8',
    'output-tokens: 256': 'output-tokens: 4',
    'ttft.p90=2s': 'ttft.p50=60s',
  });
  expect(code, stderr).toBe(0);

  const [throughput, cost] = chartsIn(read('chart.html'));
  const [l40s, h100] = throughput.series;
  const { label, points } = readJson('l40s', 'result.json');
  const { output_tokens_per_s: tokens, tpot_p50_ms: tpot } = points[1].mean;
  expect([label, l40s.name, h100.name]).toEqual(['4× L40S', '4× L40S', '1× H100']);
  expect(l40s.points[1]).toMatchObject([
    expect.closeTo(1000 / tpot, 1),
    expect.closeTo(tokens / 4, 2),
    { label: '2 concurrent' },
  ]);
  expect(cost.series[0].points[1][1] * tokens).toBeCloseTo((4 * 0.9 * 1e6) / 3600, -1);
});

test("a burst's effect on a small tenant is measured", async () => {
  // The burst brings over a second of work in a fifth of one.
  const sim = await startSim(['--ttft', '20ms', '--slots', '1']);
  const { code, stdout, stderr, readJson, read } = await runRecipe('Test tenants', {
    'localhost:8000': `${sim.url} --arrival constant --output-tokens 1 --workers 1`,
    'rate: 5': 'rate: 20',
    '1m:10': '300ms:1',
    '1m:40': '200ms:300',
    '2m:10': '300ms:1',
  });
  const { slo, slowdown, by_stage } = readJson('tenants', 'summary.json').by_workload.small;

  expect(code, stderr).toBe(3);
  expect(slo).toMatchObject([{ met: false, breaches: [{ recovered: false }] }]);
  expect(Object.values(by_stage).map(({ requests }) => requests.succeeded)).toEqual([6, 4, 6]);
  expect(slowdown).toMatchObject({ baseline_stage: 'calm', others_rps: [1, 300] });
  expect(slowdown.e2e_p50).toBeCloseTo(
    by_stage.burst.latency_ms.e2e.p50 / by_stage.calm.latency_ms.e2e.p50,
    2,
  );
  expect(stdout).toMatch(/^Slowdown +small: median TTFT ×/m);
  expect(chartsIn(read('tenants', 'report.html'))[1].title).toBe('small: time to first token');
});

test("an autoscaler's recovery is timed", async () => {
  // Each request of the step's first 100 ms waits for a new replica.
  const sim = await startSim(INSTANT);
  const scaler = await mockServer(
    async ({ headers, text }, response) => {
      const conversation = Number.parseInt(headers['x-id'], 10);
      if (conversation >= 10 && conversation < 20) await delay(600);
      const reply = await fetch(`${sim.url}/v1/chat/completions`, { method: 'POST', body: text });
      await sendStream(response, [await reply.text()]);
    },
    { models: ['sim-model'] },
  );
  const { code, stdout, stderr, readJson } = await runRecipe("Time an autoscaler's recovery", {
    'localhost:8000': `${scaler.url} --arrival constant --output-tokens 1 --request-id-header x-id`,
    '2m:20': '500ms:20',
    '15m:40': '600ms:100',
  });
  const { slo, by_stage } = readJson('step', 'summary.json');

  expect(code, stderr).toBe(3);
  expect(by_stage.step.slo).toMatchObject([{ met: false }]);
  // A busy host can only lengthen the breach.
  const breach = slo[0].breaches.find(({ from_s, to_s }) => from_s <= 0.5 && to_s >= 0.59);
  expect(breach.end_stage).toBe('step');
  expect(breach.end_into_stage_s).toBeCloseTo(breach.to_s - 0.5);
  expect(stdout).toMatch(/^ +Broken for /m);
});

test('two routers are compared by the agents that they can serve', async () => {
  const [scattered, sticky] = await Promise.all(
    ['round-robin', 'prefix-hash'].map((router) =>
      startSim([...INSTANT, '--replicas', 4, '--context', 131072, '--router', router]),
    ),
  );
  const small =
    '--sessions 3 --duration 0.5 --workers 1 --seed 1 --system-tokens 20 --tools 1 --tool-tokens 5' +
    ' --turns 1 --tool-rounds 5 --output-tokens 2 --tool-result-tokens 100 --max-pause 10ms';
  const title = 'Measure prefix-aware routing';
  const { code, stdout, stderr, read, readJson } = await runRecipe(title, {
    'loadgen sim': ':',
    'localhost:8001': scattered.url,
    'localhost:8002': sticky.url,
    'ttft.p90=2s': 'ttft.p50=60s',
    '--config agents.yaml': `--config agents.yaml ${small}`,
    // The searches run together, to halve the test's time.
    '--out scattered': '--out scattered &',
    'loadgen compare': 'wait $!\nloadgen compare',
  });
  expect(code, stderr).toBe(0);

  const result = readJson('sticky', 'result.json');
  expect(result).toMatchObject({
    capacity_sessions: 3,
    capacity_sessions_per_gpu: 0.75,
    capacity_concurrency: null,
  });
  const { folder, figures } = result.trials.at(-1);
  expect(figures.error_share).toBe(0);
  expect(read('sticky', folder, 'plan.json')).toMatch(/"sessionRampMs".*"sessionStart"/s);
  expect(chartsIn(read('sticky', 'report.html'))[0].marks[0].label).toContain('3 sessions');
  expect(stdout).toContain('0.75 sessions per GPU');
  expect(stdout).toMatch(/sessions +interval +sessions\/GPU/);

  const [fewHits, manyHits] = (await Promise.all([scattered.stats(), sticky.stats()])).map(
    (stats) => stats.cached_tokens / stats.input_tokens,
  );
  expect(manyHits).toBeGreaterThan(fewHits);
});

test('recorded agents are replayed', async () => {
  const [sim, cwd] = [await startSim(INSTANT), scratch()];
  const requests = [1, 2, 3, 4].map((blocks) => ({
    ...{ t: blocks * 600, type: 's', model: 'm', in: blocks * 64, out: 2 },
    hash_ids: [1, 2, 3, 4].slice(0, blocks),
  }));
  writeFileSync(join(cwd, 'traces'), JSON.stringify({ id: 'a', block_size: 64, requests }));
  const shorter = {
    'localhost:8000': sim.url,
    '50 --session-ramp 2m --duration 30m': '1 --session-ramp 10ms --session-count 2 --workers 1',
    '10s': '10ms',
  };
  const { code, stderr, readJson } = await runRecipe('Replay agents', shorter, { cwd });
  expect(code, stderr).toBe(0);

  const { sessions, requests: counts } = readJson('replay', 'summary.json');
  expect(sessions.completed).toBe(2);
  expect(counts.succeeded).toBeOneOf([6, 7]);
});

test("a gateway's log is replayed", async () => {
  const sim = await startSim([...INSTANT, '--model', 'm']);
  const rows = ['ann', 'bob', 'ann'].map((user, index) => ({
    startTime: 1_750_000_000 + index / 10,
    model: 'hosted_vllm/m',
    model_group: 'm',
    end_user: user,
    messages: [{ role: 'user', content: `question ${index}` }],
    model_parameters: { max_tokens: index + 1, stream: index > 0 },
    response: { choices: [] },
  }));
  const cwd = scratch();
  writeFileSync(join(cwd, 'litellm.jsonl'), JSON.stringify(rows));

  const replace = { 'localhost:8000': `${sim.url} --workers 1` };
  const { code, stderr, readJson } = await runRecipe("Replay a gateway's log", replace, { cwd });

  expect(code, stderr).toBe(0);
  expect(stderr).toContain('Replaying 3 rows over 100');
  const { ann, bob } = readJson('log', 'summary.json').by_workload;
  expect([ann.tokens.output, bob.tokens.output]).toEqual([4, 2]);
});
