/** A real etcd, API server and Job controller on loopback, with a stand-in for the one node. */
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { waitUntil } from '../../dist/src/io/wait.js';
import { Kubelet } from '../cluster/kubelet.js';
import { serveForwarding } from './kubernetes-forwarding.js';
import { condaPrograms, freePort, startServer } from './setup.js';

export const NAMESPACE = 'load';
const NODE = 'stand-in';
const CORE = `/api/v1/namespaces/${NAMESPACE}`;

/** Polls until `check` returns a value. An error counts as not ready. */
export async function until(what, check, timeoutMs = 120_000) {
  let lastError = '';
  const attempt = async () => {
    try {
      return await check();
    } catch (error) {
      lastError = error.message;
    }
  };
  const found = await waitUntil(attempt, { intervalMs: 100, timeoutMs });
  if (found === null) throw new Error(`Gave up waiting for ${what}. ${lastError}`);
  return found;
}

async function startEtcd(programs, root) {
  const port = await freePort();
  const [url, peer] = [port, await freePort()].map((number) => `http://127.0.0.1:${number}`);
  const args = [
    ...['--data-dir', join(root, 'etcd'), '--unsafe-no-fsync'],
    ...['--listen-client-urls', url, '--advertise-client-urls', url],
    ...['--listen-peer-urls', peer, '--initial-advertise-peer-urls', peer],
    ...['--initial-cluster', `default=${peer}`],
  ];
  return startServer(join(programs, 'etcd'), args, { port, readyRoute: '/health' });
}

async function startApiServer(programs, root, etcd, token) {
  const [tokens, key] = [join(root, 'tokens.csv'), join(root, 'accounts.pem')];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(key, privateKey.export({ type: 'pkcs8', format: 'pem' }));
  writeFileSync(tokens, `${token},admin,admin,system:masters\n`);
  const port = await freePort();
  const args = [
    ...['--bind-address=127.0.0.1', '--advertise-address=127.0.0.1', `--secure-port=${port}`],
    ...[`--etcd-servers=${etcd.url}`, `--cert-dir=${root}`, `--token-auth-file=${tokens}`],
    ...[`--service-account-key-file=${key}`, `--service-account-signing-key-file=${key}`],
    ...['--service-account-issuer=https://127.0.0.1', '--service-cluster-ip-range=10.96.0.0/24'],
    ...['--endpoint-reconciler-type=none', '--disable-admission-plugins=ServiceAccount'],
    '--authorization-mode=RBAC',
  ];
  return startServer(join(programs, 'kube-apiserver'), args, { port, readyRoute: null });
}

function writeKubeconfig(root, server, token) {
  const path = join(root, 'kubeconfig');
  const cluster = { server, 'certificate-authority': join(root, 'apiserver.crt') };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'check', cluster }],
    users: [{ name: 'check', user: { token } }],
    contexts: [{ name: 'check', context: { cluster: 'check', user: 'check' } }],
    'current-context': 'check',
  };
  writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}

function apiClient(origin, token, ca) {
  const dispatcher = new Agent({ connect: { ca } });
  return async (path, method = 'GET', value = undefined) => {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const options = { method, headers, dispatcher, body: JSON.stringify(value) };
    const { statusCode, body } = await request(origin + path, options);
    const text = await body.text();
    if (statusCode >= 300) throw new Error(`${method} ${path}: ${text}`);
    return text.startsWith('{') ? JSON.parse(text) : text;
  };
}

/** Cluster DNS would give a pod this name only if its own fields and a headless Service agree. */
async function assertResolvable(api, pod, siblings) {
  const { value } =
    pod.spec.containers[0].env.find(({ name }) => name === 'LOADGEN_COORDINATOR') ?? {};
  if (value === undefined || siblings.length <= Number(/-(\d+)\./.exec(value)[1])) return;
  const { spec } = await api(`${CORE}/services/${pod.spec.subdomain}`);
  const isNamed = ({ spec: { hostname, subdomain }, metadata: { labels } }) =>
    value.startsWith(`${hostname}.${subdomain}:`) &&
    Object.entries(spec.selector).every(([key, label]) => labels[key] === label);
  if (spec.clusterIP !== 'None' || !siblings.some(isNamed)) throw new Error(`No pod is ${value}.`);
}

/** Binds new pods to the node and starts them, and ends those that are deleted. */
async function reconcile(api, kubelet) {
  const { items } = await api(`${CORE}/pods`);
  for (const pod of items) {
    const { name, deletionTimestamp } = pod.metadata;
    const entry = kubelet.pods.get(name);
    if (deletionTimestamp === undefined && entry === undefined) {
      await assertResolvable(api, pod, items);
      const binding = { metadata: { name }, target: { kind: 'Node', name: NODE } };
      await api(`${CORE}/pods/${name}/binding`, 'POST', binding);
      await kubelet.start({ ...pod, spec: { ...pod.spec, nodeName: NODE } });
    } else if (deletionTimestamp !== undefined && !entry?.isEnding) {
      Object.assign(entry ?? {}, { isEnding: true });
      entry?.child?.kill('SIGTERM');
      Promise.resolve(entry?.ended)
        .then(() => entry?.reported)
        .then(() => api(`${CORE}/pods/${name}?gracePeriodSeconds=0`, 'DELETE'))
        .catch(() => {});
    }
  }
}

async function startNode(api, root, tls) {
  const kubelet = new Kubelet({
    root,
    port: await freePort(),
    async secretOf(name) {
      const { data = {} } = await api(`${CORE}/secrets/${name}`).catch(() => ({}));
      const decoded = ([key, value]) => [key, Buffer.from(value, 'base64').toString()];
      return Object.fromEntries(Object.entries(data).map(decoded));
    },
    onStatus(entry) {
      const { pod, status } = entry;
      entry.reported = Promise.resolve(entry.reported)
        .then(() => api(`${CORE}/pods/${pod.metadata.name}/status`, 'PATCH', { status }))
        .catch((error) => console.error(error.message));
    },
  });
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: await serveForwarding(tls, kubelet.port) } },
  };
  await api('/api/v1/nodes', 'POST', { metadata: { name: NODE }, status });
  return kubelet;
}

/** Returns `{ api, kubelet, env, stop() }`. With `env`, kubectl uses only this cluster. */
export async function startKubernetes(root) {
  const programs = await condaPrograms('kubernetes', [
    'kubernetes-server',
    'kubernetes-client',
    'etcd',
  ]);
  const token = randomBytes(16).toString('hex');
  const etcd = await startEtcd(programs, root);
  const apiServer = await startApiServer(programs, root, etcd, token);
  const origin = `https://127.0.0.1:${apiServer.port}`;

  const read = (name) => readFileSync(join(root, name));
  const readTls = () => ({ cert: read('apiserver.crt'), key: read('apiserver.key') });
  const tls = await until('a certificate', readTls);
  const api = apiClient(origin, token, tls.cert);
  await until('the API server', () => api('/readyz'));

  const kubeconfig = writeKubeconfig(root, origin, token);
  const controllers = await startServer(
    join(programs, 'kube-controller-manager'),
    [
      `--kubeconfig=${kubeconfig}`,
      '--controllers=job,garbagecollector',
      '--leader-elect=false',
      '--secure-port=0',
    ],
    { port: 0, readyRoute: null },
  );
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await api('/api/v1/namespaces', 'POST', { metadata: { name: NAMESPACE, labels } });

  const kubelet = await startNode(api, root, tls);
  let isStopped = false;
  const working = (async () => {
    for (; !isStopped; await delay(200)) {
      await reconcile(api, kubelet).catch((error) => console.error(error.message));
    }
  })();
  const stop = async () => {
    isStopped = true;
    await working;
    await kubelet.close();
    for (const server of [controllers, apiServer, etcd]) await server.stop();
  };
  const env = { PATH: programs + delimiter + process.env.PATH, KUBECONFIG: kubeconfig, HOME: root };
  return { api, kubelet, env, stop };
}
