import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { nativeProgram, onCore, toFlags } from './native.mjs';

/** The one model that the server lists. It accepts any model name. */
export const MODEL = 'ground-truth-8b-instruct';

/**
 * Starts the ground-truth server on loopback. `stop()` resolves to one row per request:
 * `{ serial, key, arrivedUs, uploadUs, kernelStamped, openStreams, promptWords, outputTokens, writtenAfterUs }`.
 * `arrivedUs` is on the clock of `process.hrtime`, and each token's write counts from it.
 * `uploadUs` is how long before it the request's first bytes arrived.
 * With `stopAfter`, the server ends by itself at that many requests, which settles `closed`.
 */
export async function startServer({
  ttftMs,
  itlMs,
  pacing,
  tls = false,
  grpc = false,
  outputTokens,
  core,
  stopAfter,
} = {}) {
  const identity = tls ? makeIdentity() : {};
  const flags = toFlags({
    'ttft-ms': ttftMs,
    'itl-ms': itlMs,
    pacing,
    'stop-after': stopAfter,
    'grpc-tokens': grpc ? outputTokens : undefined,
    cert: identity.cert,
    key: identity.key,
  });
  const child = spawn(...onCore(core, nativeProgram('server'), flags));

  const lines = [];
  let complaint = '';
  const output = createInterface({ input: child.stdout }).on('line', (line) => lines.push(line));
  child.stderr.on('data', (text) => {
    complaint += text;
  });
  const closed = once(child, 'close');

  async function stop() {
    child.stdin.destroy();
    const [exitCode] = await closed;
    if (tls) rmSync(identity.folder, { recursive: true, force: true });
    if (exitCode !== 0) throw new Error(complaint.trim() || 'the server was killed');
    return lines.slice(1).map((line) => JSON.parse(line));
  }

  await Promise.race([once(output, 'line'), closed]);
  if (lines.length === 0) await stop();
  return { url: lines[0], pid: child.pid, caFile: identity.cert, closed, stop };
}

/** A self-signed certificate for loopback, which is also its own authority. */
function makeIdentity() {
  const folder = mkdtempSync(join(tmpdir(), 'loadgen-bench-tls-'));
  const cert = join(folder, 'cert.pem');
  const key = join(folder, 'key.pem');
  const args = [
    ...['req', '-x509', '-nodes', '-days', '1', '-subj', '/CN=127.0.0.1'],
    ...['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1'],
    ...['-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', cert],
  ];
  execFileSync('openssl', args, { stdio: 'pipe' });
  return { folder, cert, key };
}
