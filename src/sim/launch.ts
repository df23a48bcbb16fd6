import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { EXIT, errorMessage, type UserError, userError } from '../core/errors.js';
import { printable } from '../io/text.js';

export interface Simulator {
  readonly url: string;
  readonly pid: number;
  /** Ends the process and waits for it. It may be called more than once. */
  stop(): Promise<void>;
}

/** Set for a simulator that must exit when its standard input closes. */
export const EXIT_WITH_PARENT_VARIABLE = 'LOADGEN_SIM_TETHERED';

function cliPath(): string {
  const manifest = createRequire(import.meta.url).resolve('loadgen/package.json');
  return join(dirname(manifest), 'dist', 'src', 'cli', 'main.js');
}

function didNotStart(stderr: string, exitCode: number | null): UserError {
  const evidence = printable(stderr.replace(/^error: /, ''));
  return userError(
    'simulator-failed',
    { problem: 'The simulator did not start.', evidence },
    exitCode === EXIT.badInput ? EXIT.badInput : EXIT.failed,
  );
}

/**
 * Starts `loadgen sim` with these flags on a free port. It has a process group of its own, so the
 * terminal's Ctrl-C leaves it serving while the client drains. It holds a pipe from this process,
 * which the kernel closes however this process ends, and exits when that happens.
 */
export async function startSimulator(args: readonly string[] = []): Promise<Simulator> {
  const child = spawn(process.execPath, [cliPath(), 'sim', '--port', '0', ...args], {
    detached: true,
    windowsHide: true,
    env: { ...process.env, [EXIT_WITH_PARENT_VARIABLE]: '1' },
  });
  const exited = new Promise((resolve) => child.once('exit', resolve));

  const url = await new Promise<string>((resolve, reject) => {
    let output = '';
    let errorOutput = '';
    child.on('error', (error) => reject(didNotStart(errorMessage(error), null)));
    child.on('close', (code) => reject(didNotStart(errorOutput, code)));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      errorOutput += text;
    });
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      const found = /^(http:\S+)\n/.exec(output)?.[1];
      if (found !== undefined) resolve(found);
    });
  });

  // A caller that forgets `stop` must still be able to exit.
  child.unref();
  for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();

  return {
    url,
    pid: child.pid as number,
    async stop() {
      child.ref();
      child.kill('SIGKILL');
      await exited;
    },
  };
}
