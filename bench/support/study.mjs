import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LOADGEN } from './paths.mjs';

/** Runs a study through the built CLI in a folder that is then removed, and gives its result. */
export async function studyResult(args) {
  const folder = mkdtempSync(join(tmpdir(), 'loadgen-study-'));
  const command = [LOADGEN, ...args.map(String), '--json', '--out', join(folder, 'study')];
  const env = { ...process.env, LOADGEN_CACHE: join(folder, 'cache') };
  try {
    const { stdout } = await promisify(execFile)(process.execPath, command, {
      env,
      maxBuffer: 2 ** 26,
    });
    return JSON.parse(stdout);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Does `work` for each job, at most `parallel` at a time, and keeps their order. */
export async function mapConcurrently(jobs, parallel, work) {
  const results = [];
  const queue = jobs.entries();
  const takeTurns = async () => {
    for (const [index, job] of queue) results[index] = await work(job);
  };
  await Promise.all(Array.from({ length: parallel }, takeTurns));
  return results;
}
