import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NO_TELEMETRY, pythonEnvironment } from '../../bench/support/python.mjs';
import { modelFolder } from './model.js';
import { cached, freePort, startServer } from './setup.js';

export const VLLM_MODEL = 'smollm2';
export const VLLM_CONTEXT = 2048;

/** vLLM finds plugins through the metadata of installed packages, so this writes one package's. */
function pluginFolder() {
  return cached('vllm-plugin', async (folder) => {
    const metadata = join(folder, 'scripted-1.dist-info');
    mkdirSync(metadata, { recursive: true });
    writeFileSync(
      join(metadata, 'METADATA'),
      'Metadata-Version: 2.1\nName: scripted\nVersion: 1\n',
    );
    writeFileSync(
      join(metadata, 'entry_points.txt'),
      '[vllm.platform_plugins]\nscripted = scripted:name\n',
    );
    writeFileSync(
      join(folder, 'scripted.py'),
      'name = lambda: "vllm_scripted_platform.ScriptedPlatform"\n',
    );
  });
}

/**
 * Starts `vllm serve`, from vLLM's own wheel, with a scripted worker in place of the model.
 * `model` is a folder in place of SmolLM2's, and `libraries` are added to Python's path.
 * Returns `{ url, port, pid, log(), stop(), version, tokenizer }`.
 */
export async function startVllm(
  extraArgs = [],
  { model, context = VLLM_CONTEXT, libraries = [] } = {},
) {
  const { bin, version } = await pythonEnvironment('vllm');
  const tokenizer = model ?? (await modelFolder());
  const port = await freePort();
  const args = [
    ...['serve', tokenizer, '--served-model-name', VLLM_MODEL, '--max-model-len', context],
    ...['--host', '127.0.0.1', '--port', port, '--enforce-eager', '--no-async-scheduling'],
    ...['--no-enable-prefix-caching', ...extraArgs],
  ];
  const env = {
    ...NO_TELEMETRY,
    PYTHONPATH: [
      fileURLToPath(new URL('.', import.meta.url)),
      await pluginFolder(),
      ...libraries,
    ].join(delimiter),
    PYTHONDONTWRITEBYTECODE: '1',
    CUDA_VISIBLE_DEVICES: '',
    VLLM_HOST_IP: '127.0.0.1',
    OMP_NUM_THREADS: '1',
  };
  const options = { port, readyRoute: '/health', env, waitMs: 600_000 };
  return { ...(await startServer(join(bin, 'vllm'), args, options)), version, tokenizer };
}
