/** Installs the real tools. Each gives `{ program, env, version }`. */
import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cached } from '../test/real/setup.js';
import { pythonEnvironment } from './support/python.mjs';

const execute = promisify(execFile);
const LIBRARIES = ['sysroot_linux-64=2.39', 'libstdcxx', 'libgcc', 'openssl', 'zlib'];

export async function realVllm() {
  const { bin, version } = await pythonEnvironment('vllm');
  return { program: join(bin, 'vllm'), env: {}, version };
}

/**
 * NVIDIA's wheel needs glibc 2.38, and on an older system pip takes an empty one silently.
 * So the real wheel is always fetched, and started by the loader of conda-forge's glibc.
 */
async function perfAnalyzerFolder() {
  const wheel = await cached('peers/perf-analyzer', (folder) => {
    const flags = ['--no-deps', '--only-binary', ':all:', '--platform', 'manylinux_2_38_x86_64'];
    const args = ['-m', 'pip', 'install', ...flags, '--target', folder, 'perf-analyzer>=2'];
    return execute('python3', args);
  });
  const libraries = await cached('peers/glibc-2.39', (folder) =>
    execute('micromamba', ['create', '-y', '-q', '-p', folder, '-c', 'conda-forge', ...LIBRARIES]),
  );

  const glibc = join(libraries, 'x86_64-conda-linux-gnu/sysroot/lib64');
  const command = [
    `'${glibc}/ld-linux-x86-64.so.2'`,
    `--library-path '${glibc}:${libraries}/lib'`,
    `'${wheel}/perf_analyzer/bin/perf_analyzer'`,
  ];
  const folder = join(wheel, 'launcher');
  await mkdir(folder, { recursive: true });
  const script = `#!/bin/sh\nexec ${command.join(' ')} "$@"\n`;
  await writeFile(join(folder, 'perf_analyzer'), script, { mode: 0o755 });
  return folder;
}

export async function realGenaiPerf() {
  const { bin, version } = await pythonEnvironment('genai-perf');
  const env = { PATH: `${await perfAnalyzerFolder()}:${process.env.PATH}` };
  return { program: join(bin, 'genai-perf'), env, version };
}

/** Offline, AIPerf takes the path of a tokenizer for a hub id. */
export async function realAiperf() {
  const { bin, version } = await pythonEnvironment('aiperf');
  return { program: join(bin, 'aiperf'), env: { HF_HUB_OFFLINE: undefined }, version };
}

/** SGLang keeps generated prompts under the home folder, and would reuse those of an earlier run. */
export async function realSglang() {
  const { bin, version } = await pythonEnvironment('sglang');
  return { program: join(bin, 'python'), env: { HOME: '.' }, version };
}
