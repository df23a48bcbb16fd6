import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pythonEnvironment } from './python.mjs';

/**
 * vllm-bench, vLLM's Rust benchmark client: the build in `file`, or else the one in vLLM's wheel.
 * `args` go before its flags.
 */
export async function findVllmBench(file) {
  if (file) {
    const program = resolve(file);
    const words = execFileSync(program, ['--version'], { encoding: 'utf8', stdio: 'pipe' });
    return { program, args: [], version: words.trim().split(' ').at(-1) };
  }
  const { bin, version } = await pythonEnvironment('vllm');
  const lib = join(bin, '..', 'lib');
  const python = readdirSync(lib).find((name) => name.startsWith('python'));
  const program = join(lib, python, 'site-packages/vllm/vllm-rs');
  return { program, args: ['bench', 'serve'], version: `(vLLM ${version})` };
}
