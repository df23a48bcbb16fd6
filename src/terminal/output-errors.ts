import { fstatSync, writeFileSync } from 'node:fs';
import { EXIT, errorCode, errorMessage, userError } from '../core/errors.js';
import { printError } from './print.js';

const FIRST_SIGNAL_CODE = 129;

const reported = new WeakSet<object>();

/** For a command that explains a failed write itself, so that it is not explained twice. */
export function markReported(error: unknown): void {
  if (error instanceof Error) reported.add(error);
}

/** Node ignores a short write to a file, which is how a disk that fills first shows itself. */
function writeWhole(chunk: Uint8Array, _: BufferEncoding, done: (error?: Error) => void): void {
  try {
    writeFileSync(process.stdout.fd, chunk);
  } catch (error) {
    done(error as Error);
    return;
  }
  done();
}

function failAtExit(error: Error): void {
  if (reported.has(error)) return;
  const explanation = {
    problem: 'The output could not all be written to stdout.',
    evidence: errorMessage(error),
    fix: 'Send it to a disk with free space. loadgen report prints a saved run again.',
  };
  printError(userError('stdout-failed', explanation));
  if (Number(process.exitCode ?? EXIT.done) < FIRST_SIGNAL_CODE) process.exitCode = EXIT.failed;
}

/**
 * A failed write never stops a run. Lost results fail the command when it ends, unless their reader
 * closed the pipe (`| head`).
 */
export function handleOutputErrors(): void {
  const { stdout, stderr } = process;
  if (fstatSync(stdout.fd).isFile()) stdout._write = writeWhole;

  for (const stream of [stdout, stderr]) stream.on('error', () => {});
  stdout.once('error', (error) => {
    if (errorCode(error) !== 'EPIPE') process.once('exit', () => failAtExit(error));
  });
}
