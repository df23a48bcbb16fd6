import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CACHE } from './paths.mjs';

const execute = promisify(execFile);
const UNLIMITED_OUTPUT = { maxBuffer: Number.POSITIVE_INFINITY };
const OLDEST_PYTHON_MINOR = { 'inference-perf': 12 };
/** With optional parts: GuideLLM's faster JSON and message libraries, and vLLM's dataset reader. */
const REQUIREMENTS = {
  guidellm: ['guidellm[perf]'],
  litellm: ['litellm[proxy]'],
  vllm: ['vllm', 'pandas'],
};
/** SGLang's own requirements are a server's. These are what its benchmark imports. */
const IMPORTS = {
  sglang: `aiohttp datasets ipython jinja2 meteorjson msgspec numpy orjson pillow psutil pybase64
    pydantic pyzmq requests torch torchvision tqdm transformers`.split(/\s+/),
};

/** Turns off the reporting that peers and their libraries would otherwise attempt. */
export const NO_TELEMETRY = {
  DO_NOT_TRACK: '1',
  HF_HUB_DISABLE_TELEMETRY: '1',
  OTEL_SDK_DISABLED: 'true',
  VLLM_NO_USAGE_STATS: '1',
};

/**
 * Installs the newest release of a PyPI package into an environment of its own, once.
 * Returns the environment's `bin` folder and the version installed.
 */
export async function pythonEnvironment(name) {
  const folder = join(CACHE, 'peers', name);
  const bin = join(folder, 'bin');
  const versionFile = join(folder, 'installed-version');

  if (!existsSync(versionFile)) {
    const python = join(bin, 'python');
    const requirements = IMPORTS[name] ?? REQUIREMENTS[name] ?? [name];
    await uv('venv', '--clear', '--python', await interpreterFor(name), folder);
    // Without bytecode, a peer's first run would be charged for compiling its libraries.
    const install = ['pip', 'install', '--compile-bytecode', '--python', python];
    await uv(...install, ...requirements);
    if (name in IMPORTS) await uv(...install, '--no-deps', name);

    const query = `from importlib.metadata import version; print(version('${name}'))`;
    await writeFile(versionFile, (await execute(python, ['-c', query])).stdout);
  }
  return { bin, version: (await readFile(versionFile, 'utf8')).trim() };
}

/** The machine's Python, or conda-forge's where the package needs a newer one. */
async function interpreterFor(name) {
  const query = 'import sys; print(sys.version_info.minor, sys.executable, sep="\\n")';
  const [minor, executable] = (await execute('python3', ['-c', query])).stdout.split('\n');
  const needed = OLDEST_PYTHON_MINOR[name] ?? 0;
  if (Number(minor) >= needed) return executable;

  const folder = join(CACHE, `python-3.${needed}`);
  const python = join(folder, 'bin/python');
  if (!existsSync(python)) {
    const args = ['create', '-y', '-q', '-p', folder, '-c', 'conda-forge', `python=3.${needed}`];
    await execute('micromamba', args).catch((error) => {
      throw new Error(`${name} needs Python 3.${needed}, or micromamba: ${error.message}`);
    });
  }
  return python;
}

async function uv(...args) {
  const folder = join(CACHE, 'uv');
  const program = join(folder, 'bin/uv');
  if (!existsSync(program)) {
    await execute('python3', ['-m', 'pip', 'install', '--quiet', '--target', folder, 'uv']);
  }

  // pip trusts the system's certificates, so uv should too.
  const env = { UV_SYSTEM_CERTS: '1', UV_CACHE_DIR: join(CACHE, 'uv-downloads'), ...process.env };
  await execute(program, args, { env, ...UNLIMITED_OUTPUT });
}
