import { type ChildProcess, type ExecFileException, execFile, spawn } from 'node:child_process';
import { promisify } from 'node:util';
import { errorCode, errorMessage, type UserError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import { printable } from '../../io/text.js';
import { clusterError } from '../protocol.js';
import { COORDINATOR_PORT } from './manifests.js';

const CALL_TIMEOUT_MS = 60_000;

function kubectlError(verb: string, cause: unknown, fix?: string): UserError {
  if (errorCode(cause) === 'ENOENT') {
    return clusterError('no-kubectl', {
      problem: 'kubectl is not on PATH.',
      fix: 'Install it, or print the manifests with loadgen k8s render.',
    });
  }
  // When the cluster is unreachable, kubectl prints log lines before the reason.
  const text = errorMessage(cause).replace(/^[EWI]\d{4} .*\n/gm, '');
  const evidence = printable(text, 800);
  return clusterError('kubectl-failed', { problem: `kubectl ${verb} failed.`, evidence, fix });
}

/** Runs the kubectl on the user's PATH, with the user's credentials. */
export class Kubectl {
  /** A null context or namespace is kubectl's default. */
  constructor(
    private context: string | null,
    private namespace: string | null,
  ) {}

  /** The flags that select this context and namespace. */
  scope(contextFlag = '--context'): string[] {
    const context = this.context === null ? [] : [`${contextFlag}=${this.context}`];
    return [...context, ...(this.namespace === null ? [] : [`--namespace=${this.namespace}`])];
  }

  /** Pins the current context, which another terminal may switch during a long run. */
  async pinContext(): Promise<void> {
    this.context ??=
      (await this.call(['config', 'current-context']).catch(() => '')).trim() || null;
  }

  pinNamespace(namespace: string): void {
    this.namespace = namespace;
  }

  /** `input` goes through stdin, since other processes can read arguments. */
  async call(args: readonly string[], input?: JsonObject, signal?: AbortSignal): Promise<string> {
    const options = { timeout: CALL_TIMEOUT_MS, maxBuffer: Infinity, windowsHide: true, signal };
    const running = promisify(execFile)('kubectl', [...args, ...this.scope()], options);
    running.child.stdin?.on('error', () => {}).end(input && JSON.stringify(input));
    try {
      return (await running).stdout;
    } catch (error) {
      const { syscall, stderr } = error as ExecFileException & { stderr?: string };
      const cause = syscall ? error : stderr || 'It was ended before it answered.';
      throw kubectlError(args.slice(0, 2).join(' '), cause);
    }
  }

  async json<Reply>(
    args: readonly string[],
    input?: JsonObject,
    signal?: AbortSignal,
  ): Promise<Reply> {
    const reply = tryParseJson(await this.call([...args, '--output=json'], input, signal));
    if (isJsonObject(reply)) return reply as Reply;
    throw kubectlError(args.slice(0, 2).join(' '), 'It printed no JSON.');
  }
}

const OPEN_TIMEOUT_MS = 20_000;

/** `kubectl port-forward` to the coordinator. It often breaks, and is then reopened on demand. */
export class PortForward {
  private current: { child: ChildProcess; origin: Promise<string> } | null = null;

  constructor(
    private readonly kubectl: Kubectl,
    private readonly pod: string,
  ) {}

  origin(): Promise<string> {
    this.current ??= this.open();
    return this.current.origin;
  }

  readonly close = (): void => {
    this.current?.child.kill();
    this.current = null;
    process.off('exit', this.close);
  };

  private open(): { child: ChildProcess; origin: Promise<string> } {
    const target = [`pod/${this.pod}`, `:${COORDINATOR_PORT}`, '--address=127.0.0.1'];
    const args = ['port-forward', ...target, ...this.kubectl.scope()];
    const child = spawn('kubectl', args, { windowsHide: true });
    const timer = setTimeout(() => child.kill(), OPEN_TIMEOUT_MS).unref();
    process.on('exit', this.close);

    const origin = new Promise<string>((resolve, reject) => {
      let output = '';
      const onOutput = (text: string): void => {
        output = (output + text).slice(-2000);
        const [, port] = /Forwarding from 127\.0\.0\.1:(\d+) /.exec(output) ?? [];
        if (port === undefined) return;
        clearTimeout(timer);
        resolve(`http://127.0.0.1:${port}`);
      };
      child.stdout.setEncoding('utf8').on('data', onOutput);
      child.stderr.setEncoding('utf8').on('data', onOutput);
      child.on('error', reject).on('close', () => {
        if (this.current?.child === child) this.close();
        const fix = 'Ask for the right to create pods/portforward, or give --coordinator.';
        if (/forbidden/i.test(output)) reject(kubectlError('port-forward', output, fix));
        else reject(new Error(`kubectl port-forward: ${output}`));
      });
    });
    return { child, origin };
  }
}
