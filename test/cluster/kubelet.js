/** A stand-in for the kubelet: it runs each pod as a process on loopback, from the pod's own spec. */
import { spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const CLI = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
export const IMAGE = 'example.invalid/loadgen:test';
export const INDEX_KEY = 'batch.kubernetes.io/job-completion-index';

function fieldOf(pod, path) {
  const [, group, key] = /^metadata\.(\w+)\['(.+)'\]$/.exec(path) ?? [];
  if (group !== undefined) return pod.metadata[group][key];
  if (path === 'status.podIP') return '127.0.0.1';
  return path.split('.').reduce((value, step) => value?.[step], pod);
}

function statusOf(pod, phase, state) {
  const [{ name, image }] = pod.spec.containers;
  const ready = state.running !== undefined;
  const container = { name, image, imageID: '', ready, restartCount: 0, state };
  return { phase, podIP: '127.0.0.1', containerStatuses: [container] };
}

export class Kubelet {
  /** By pod name: `{ pod, index, child, log, status, ended }`. */
  pods = new Map();
  /** More variables for the pod of an index. */
  extraVariables = () => ({});

  /**
   * `port` stands for the coordinator's, which pods here cannot each have to themselves.
   * `secretOf(name)` gives a Secret's values or null, and `onStatus(entry)` hears of each change.
   */
  constructor({ root, port, secretOf, onStatus = () => {} }) {
    Object.assign(this, { root, port, secretOf, onStatus });
  }

  /** The folder that stands for a PersistentVolumeClaim. */
  claimFolder(name) {
    const folder = join(this.root, 'claims', name);
    mkdirSync(folder, { recursive: true });
    return folder;
  }

  /** The latest pod of an index. */
  pod(index) {
    return [...this.pods.values()].findLast((entry) => entry.index === index);
  }

  async start(pod) {
    const index = Number(pod.metadata.annotations?.[INDEX_KEY] ?? 0);
    const entry = { pod, index, child: null, log: '', status: { phase: 'Pending' }, ended: null };
    this.pods.set(pod.metadata.name, entry);
    const report = (phase, state) => {
      entry.status = statusOf(pod, phase, state);
      this.onStatus(entry);
    };

    const [{ image }] = pod.spec.containers;
    if (image !== IMAGE) {
      const message = `Back-off pulling image "${image}"`;
      return report('Pending', { waiting: { reason: 'ImagePullBackOff', message } });
    }
    try {
      this.launch(entry, await this.variablesOf(pod));
    } catch ({ message }) {
      return report('Pending', { waiting: { reason: 'CreateContainerConfigError', message } });
    }

    report('Running', { running: {} });
    entry.ended = new Promise((resolve) => {
      entry.child.on('close', (code) => {
        const exitCode = code ?? 137;
        const failure = { reason: 'Error', message: entry.log.slice(-2048) };
        const terminated = { exitCode, ...(exitCode === 0 ? { reason: 'Completed' } : failure) };
        report(exitCode === 0 ? 'Succeeded' : 'Failed', { terminated });
        resolve(exitCode);
      });
    });
  }

  async close() {
    for (const { child } of this.pods.values()) child?.kill('SIGKILL');
    await Promise.all([...this.pods.values()].map(({ ended }) => ended));
  }

  async variablesOf(pod) {
    const variables = {};
    for (const { name, value, valueFrom } of pod.spec.containers[0].env) {
      const reference = valueFrom?.secretKeyRef;
      const secret = reference && (await this.secretOf(reference.name))?.[reference.key];
      if (reference && !secret && !reference.optional) {
        throw new Error(`couldn't find key ${reference.key} in Secret ${reference.name}`);
      }
      variables[name] = reference ? secret : (value ?? fieldOf(pod, valueFrom.fieldRef.fieldPath));
    }
    if (variables.LOADGEN_COORDINATOR) variables.LOADGEN_COORDINATOR = `127.0.0.1:${this.port}`;
    return variables;
  }

  launch(entry, variables) {
    const { pod, index } = entry;
    const [{ command, args, workingDir, volumeMounts }] = pod.spec.containers;
    if (command.join() !== 'loadgen') throw new Error(`The image has no ${command}`);

    const folders = {};
    for (const { name, mountPath } of volumeMounts) {
      const claim = pod.spec.volumes.find((volume) => volume.name === name).persistentVolumeClaim;
      folders[mountPath] = this.claimFolder(claim?.claimName ?? `${pod.metadata.name}-${name}`);
    }
    const words = args.map((word) =>
      word.replaceAll('$$', '$').replace('=/data/', () => `=${folders['/data']}/`),
    );
    const temporary = { HOME: folders['/tmp'], TMPDIR: folders['/tmp'] };
    entry.child = spawn(process.execPath, [CLI, ...words], {
      cwd: folders[workingDir],
      env: { ...variables, ...temporary, ...this.extraVariables(index) },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const stream of [entry.child.stdout, entry.child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        entry.log += text;
      });
    }
  }
}
