import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { readJobSettings } from '../../src/cluster/kubernetes/flags.js';
import { renderManifests } from '../../src/cluster/kubernetes/render.js';
import { cli, scratch } from '../support/cli.js';

const objectsOf = (text) => parseAllDocuments(text).map((document) => document.toJS());

async function render(options, own = {}) {
  const notes = [];
  const settings = await readJobSettings({ pods: 3, image: 'loadgen:1', ...own });
  const rendering = {
    resultsClaim: null,
    asJson: false,
    notifier: { note: (note) => notes.push(note) },
  };
  const text = await renderManifests(
    { url: 'server:8000', rate: 10, ...options },
    settings,
    rendering,
  );
  const job = objectsOf(text).at(-1);
  const pod = job.spec.template.spec;
  return { text, notes, job, pod, container: pod.containers[0] };
}

test('one pod is a plain Job that runs the command, unprivileged, with its volumes', async () => {
  const { code, stdout } = await cli([
    ...['k8s', 'render', '--pods', 1, '--image', 'loadgen:1', '--cpu', 4, '--results-claim', 'out'],
    ...['--url', 'http://kubeai/openai', '--dataset', 'chats.json', '--tokenizer', 'owner/name'],
  ]);
  const [job, ...others] = objectsOf(stdout);
  const pod = job.spec.template.spec;

  expect([code, job.kind, job.spec.backoffLimit, others]).toEqual([0, 'Job', 0, []]);
  expect(pod.containers[0].args).toEqual([
    ...['run', '--url=http://kubeai/openai', '--dataset=/data/chats.json'],
    ...['--tokenizer=owner/name', '--workers=3'],
  ]);
  expect(pod).toMatchObject({
    automountServiceAccountToken: false,
    securityContext: { runAsNonRoot: true },
  });
  const claims = pod.volumes.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  expect(claims).toEqual(['out', 'loadgen-data']);
});

test('several pods are an Indexed Job in which no index is tried twice', async () => {
  const { job, container } = await render({});
  expect(job.spec).toMatchObject({
    completionMode: 'Indexed',
    completions: 4,
    parallelism: 4,
    backoffLimitPerIndex: 0,
  });
  expect(container.env).toContainEqual({
    name: 'LOADGEN_COORDINATOR',
    value: 'loadgen-3.loadgen:7070',
  });
});

test('no kind of secret is rendered, and the Secret that must hold them is named', async () => {
  const secrets = {
    url: 'http://user:CANARY@server/v1?api-key=CANARY',
    apiKey: 'CANARY',
    header: ['X-Tenant: CANARY'],
    extraBody: '{"api_key": "CANARY", "stop": "$(HOME)"}',
    proxy: 'http://user:CANARY@proxy:3128',
  };
  const { text, notes, container } = await render(secrets, { secret: 'mine' });
  expect(text + notes).not.toContain('CANARY');
  expect(notes[0]).toContain('mine must hold: LOADGEN_TOKEN, LOADGEN_CREDENTIALS, OPENAI_API_KEY');
  expect(container.args).toContain('--extra-body={"stop":"$$(HOME)"}');
});

test('a pod template is merged into the pod, matching list items by name', async () => {
  const podTemplate = join(scratch(), 'pod.yaml');
  const spec = {
    nodeSelector: { pool: 'clients' },
    securityContext: { runAsUser: null },
    containers: [{ name: 'loadgen', env: [{ name: 'HF_ENDPOINT', value: 'http://mirror' }] }],
  };
  writeFileSync(podTemplate, JSON.stringify({ spec }));
  const { pod, container } = await render({}, { podTemplate });

  expect([pod.nodeSelector.pool, pod.containers.length, container.image]).toEqual([
    'clients',
    1,
    'loadgen:1',
  ]);
  expect(pod.securityContext).not.toHaveProperty('runAsUser');
  expect(container.env.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['HOME', 'HF_ENDPOINT']),
  );
});

test.each([
  [{ maxConcurrency: 2 }, {}, 'A cap of 2 cannot be shared among 3'],
  [{ shard: '0/2', seed: 1 }, {}, '--shard and --start-at are for hosts'],
  [{ dataset: 'elsewhere.json', rate: 'fast' }, {}, '--rate needs'],
  [{ duration: '30h' }, {}, 'Raise --job-deadline'],
  [{}, { image: undefined }, 'Pods need --image'],
  [{}, { pods: 0 }, '--pods needs'],
  [{}, { jobName: 'My_Job' }, '--job-name needs'],
  [{}, { memory: '2GB' }, '--memory needs'],
  [{}, { cpu: '0' }, '--cpu needs'],
])('refuses %j with %j', async (options, own, words) => {
  await expect(render(options, own)).rejects.toThrow(words);
});

test('a missing kubectl is named, with an alternative', async () => {
  const args = ['k8s', 'run', '--pods', 1, '--image', 'loadgen:1'];
  const { code, stderr } = await cli(args, { env: { PATH: scratch() } });
  expect(code).toBe(1);
  expect(stderr).toMatch(/kubectl is not on PATH[\s\S]*k8s render/);
});
