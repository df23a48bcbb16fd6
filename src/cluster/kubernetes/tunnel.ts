import type { ChildProcess } from 'node:child_process';
import { type Kubectl, kubectlError } from './kubectl.js';
import { COORDINATOR_PORT } from './manifests.js';

const OPENING_MS = 20_000;

/** `kubectl port-forward` to the coordinator, opened again whenever it breaks, as it often does. */
export class Tunnel {
  private readonly kubectl: Kubectl;
  private readonly pod: string;
  private current: { child: ChildProcess; origin: Promise<string> } | null = null;

  constructor(kubectl: Kubectl, pod: string) {
    this.kubectl = kubectl;
    this.pod = pod;
  }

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
    const child = this.kubectl.start(['port-forward', ...target]);
    const timer = setTimeout(() => child.kill(), OPENING_MS).unref();
    process.on('exit', this.close);

    const origin = new Promise<string>((resolve, reject) => {
      let said = '';
      const hear = (text: string): void => {
        said = (said + text).slice(-2000);
        const [, port] = /Forwarding from 127\.0\.0\.1:(\d+) /.exec(said) ?? [];
        if (port === undefined) return;
        clearTimeout(timer);
        resolve(`http://127.0.0.1:${port}`);
      };
      child.stdout.on('data', hear);
      child.stderr.on('data', hear);
      child.on('error', reject).on('close', () => {
        if (this.current?.child === child) this.close();
        const fix = 'Ask for the right to create pods/portforward, or give --coordinator.';
        const isForbidden = /forbidden/i.test(said);
        reject(
          isForbidden
            ? kubectlError('port-forward', said, fix)
            : new Error(`kubectl port-forward: ${said}`),
        );
      });
    });
    return { child, origin };
  }
}
