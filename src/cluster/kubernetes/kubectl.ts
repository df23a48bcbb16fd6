import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { errorCode, errorMessage, type UserError } from '../../core/errors.js';
import { isJsonObject, type JsonObject, tryParseJson } from '../../core/json.js';
import { printable } from '../../io/text.js';
import { clusterError } from '../protocol.js';
import type { Access } from './settings.js';

const CALL_TIMEOUT_MS = 60_000;

export function kubectlError(verb: string, cause: unknown, fix?: string): UserError {
  if (errorCode(cause) === 'ENOENT') {
    return clusterError('no-kubectl', {
      problem: 'kubectl is not on PATH.',
      fix: 'Install it, or print the manifests with loadgen k8s render.',
    });
  }
  // When the cluster cannot be reached, lines of client logging come before the reason.
  const words = errorMessage(cause).replace(/^[EWI]\d{4} .*\n/gm, '');
  const evidence = printable(words, 800);
  return clusterError('kubectl-failed', { problem: `kubectl ${verb} failed.`, evidence, fix });
}

/** The user's own kubectl, with the user's own credentials. */
export class Kubectl {
  private context: string | null;
  private namespace: string | null;

  constructor({ context, namespace }: Access) {
    this.context = context;
    this.namespace = namespace;
  }

  /** The flags that aim another command at the same place. */
  scope(contextFlag = '--context'): string[] {
    const context = this.context === null ? [] : [`${contextFlag}=${this.context}`];
    return [...context, ...(this.namespace === null ? [] : [`--namespace=${this.namespace}`])];
  }

  /** Stays with today's context, which another terminal may switch during a long run. */
  async pinContext(): Promise<void> {
    this.context ??=
      (await this.call(['config', 'current-context']).catch(() => '')).trim() || null;
  }

  pinNamespace(namespace: string): void {
    this.namespace = namespace;
  }

  start(args: readonly string[]): ChildProcessWithoutNullStreams {
    const child = spawn('kubectl', [...args, ...this.scope()], { windowsHide: true });
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8');
    child.stderr.setEncoding('utf8');
    return child;
  }

  /** `input` goes to its standard input, which no other process can see. */
  async call(args: readonly string[], input?: JsonObject, signal?: AbortSignal): Promise<string> {
    const child = this.start(args);
    const stop = (): void => void child.kill();
    const timer = setTimeout(stop, CALL_TIMEOUT_MS);
    signal?.addEventListener('abort', stop);
    child.stdin.end(input && JSON.stringify(input));
    const ended = new Promise((resolve, reject) => child.on('close', resolve).on('error', reject));
    try {
      const [out, words, code] = await Promise.all([
        child.stdout.toArray(),
        child.stderr.toArray(),
        ended,
      ]);
      if (code === 0) return out.join('');
      throw new Error(words.join('') || 'It was ended before it answered.');
    } catch (error) {
      throw kubectlError(args.slice(0, 2).join(' '), error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', stop);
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
