import { randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import { scratch, startCli } from '../support/cli.js';
import { IMAGE, INDEX_KEY, Kubelet } from './kubelet.js';

const KUBECTL = fileURLToPath(new URL('kubectl.cjs', import.meta.url));

// Each test starts several processes in turn, which on a busy machine takes many times as long.
vi.setConfig({ testTimeout: 180_000 });

export const until = (condition) => vi.waitUntil(condition, { timeout: 120_000, interval: 50 });
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
export const findingOf = (summary, code) =>
  summary.verdict.findings.find((finding) => finding.code === code)?.message;

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** Below the range that the kernel gives out, so that no other socket takes it before it is used. */
export async function unusedPort() {
  const port = randomInt(20_000, 32_000);
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch (error) {
    if (error.code === 'EADDRINUSE') return unusedPort();
    throw error;
  }
  await once(server.close(), 'close');
  return port;
}

/** As the Job controller makes them. */
function podsOf({ metadata, spec }) {
  return Array.from({ length: spec.completions ?? 1 }, (_, index) => {
    const pod = structuredClone(spec.template);
    const annotations = { [INDEX_KEY]: String(index) };
    pod.metadata = { name: `${metadata.name}-${index}-abcde`, uid: randomUUID(), annotations };
    pod.spec.containers[0].env.push({ name: 'JOB_COMPLETION_INDEX', value: String(index) });
    return pod;
  });
}

function answer(cluster, [verb, kinds, name], input) {
  const { objects, kubelet } = cluster;
  if (verb === 'config') return 'test-context';
  if (verb === 'create') return cluster.create(JSON.parse(input));
  if (verb === 'patch') return 'patched';
  if (verb === 'delete') {
    for (const kind of kinds.split(',')) objects.delete(`${kind}/${name}`);
    return 'deleted';
  }
  if (kinds === 'pods') {
    const job = name.split('=').at(-1);
    const selected = [...kubelet.pods.values()].filter(({ pod }) =>
      pod.metadata.name.startsWith(job),
    );
    return { items: selected.map(({ pod, status }) => ({ ...pod, status })) };
  }
  const found = objects.get(`${kinds}/${name}`);
  if (found === undefined) throw new Error(`Error from server (NotFound): ${kinds} "${name}"`);
  const encoded = ([key, value]) => [key, Buffer.from(value).toString('base64')];
  return {
    ...found,
    data: Object.fromEntries(Object.entries(found.stringData ?? {}).map(encoded)),
  };
}

/**
 * A cluster in this process, behind a stand-in for kubectl. Its pods are real processes.
 * `npm run check:kubernetes` tries the real API server, Job controller and kubectl.
 */
export async function startCluster() {
  const root = scratch();
  const objects = new Map();
  const secretOf = (name) => objects.get(`secret/${name}`)?.stringData ?? null;
  const kubelet = new Kubelet({ root, port: await unusedPort(), secretOf });
  const cluster = { objects, kubelet, calls: [] };

  cluster.create = (object) => {
    objects.set(`${object.kind.toLowerCase()}/${object.metadata.name}`, object);
    if (object.kind === 'Job') for (const pod of podsOf(object)) kubelet.start(pod);
    return { metadata: { uid: randomUUID(), namespace: 'default' } };
  };
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let text = '';
    socket.on('error', () => {});
    socket.setEncoding('utf8').on('data', (chunk) => {
      text += chunk;
    });
    socket.on('end', () => {
      try {
        const { args, input } = JSON.parse(text);
        cluster.calls.push({ args, input });
        const reply = answer(cluster, args, input);
        socket.end(
          JSON.stringify({ reply: typeof reply === 'string' ? reply : JSON.stringify(reply) }),
        );
      } catch (error) {
        socket.end(JSON.stringify({ error: error.message }));
      }
    });
  });
  onTestFinished(async () => {
    server.close();
    await kubelet.close();
  });

  const script = `#!/bin/sh\nexec '${process.execPath}' '${KUBECTL}' "$@"\n`;
  writeFileSync(join(root, 'kubectl'), script, { mode: 0o755 });
  const env = {
    PATH: `${root}${delimiter}${process.env.PATH}`,
    TEST_CLUSTER_PORT: String(await listening(server)),
    TEST_POD_PORT: String(kubelet.port),
  };
  cluster.cli = (args, options = {}) =>
    startCli(args, { ...options, env: { ...env, ...options.env } });

  /** Starts `k8s run`. `finished()` adds the `summary` to what the process gave. */
  cluster.run = (pods, args, options = {}) => {
    const own = ['--pods', pods, '--image', IMAGE, '--json', '--out', 'run'];
    const started = cluster.cli(['k8s', 'run', ...own, ...args], options);
    const finished = async () => {
      const result = await started.exited;
      if (result.stdout === '') throw new Error(`No summary:\n${result.stderr}`);
      return { ...result, summary: JSON.parse(result.stdout) };
    };
    return { ...started, folder: join(started.cwd, 'run'), finished };
  };
  return cluster;
}
