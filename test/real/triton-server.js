/** Starts NVIDIA's own Triton server, from the `nvidia-pytriton` wheel, with small Python models. */
import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached, freePort, pythonWith, startServer } from './setup.js';

const MODEL_SOURCE = fileURLToPath(new URL('triton-model.py', import.meta.url));

const COUNT_SWITCHES = { return_num_input_tokens: 'BOOL', return_num_output_tokens: 'BOOL' };
const SHARED = { stream: 'BOOL', exclude_input_in_output: 'BOOL', ...COUNT_SWITCHES };
const TENSORRT = {
  maxBatchSize: 8,
  required: { text_input: 'STRING', max_tokens: 'INT32' },
  optional: { ...SHARED, min_tokens: 'INT32', temperature: 'FP32', seed: 'UINT64' },
};

/**
 * `vllm` has the tensors of the vLLM back end and serves every request at once. `ensemble` and
 * `whole` have TensorRT-LLM's and serve one batch at a time; `whole` cannot stream.
 */
const MODELS = {
  vllm: {
    decoupled: true,
    maxBatchSize: 0,
    required: { text_input: 'STRING' },
    optional: { ...SHARED, sampling_parameters: 'STRING', return_finish_reason: 'BOOL' },
  },
  ensemble: { ...TENSORRT, decoupled: true },
  whole: { ...TENSORRT, decoupled: false },
};

const OUTPUTS = {
  text_output: 'STRING',
  finish_reason: 'STRING',
  num_input_tokens: 'UINT32',
  num_output_tokens: 'UINT32',
};

function configText({ decoupled, maxBatchSize, required, optional }, { ttftMs, itlMs }) {
  const tensors = (side, types, rest) =>
    Object.entries(types).map(
      ([name, type]) => `${side} { name: "${name}" data_type: TYPE_${type} ${rest} }`,
    );
  return [
    'backend: "python"',
    `max_batch_size: ${maxBatchSize}`,
    `model_transaction_policy { decoupled: ${decoupled} }`,
    'instance_group { count: 1 kind: KIND_CPU }',
    `parameters { key: "ttft_ms" value { string_value: "${ttftMs}" } }`,
    `parameters { key: "itl_ms" value { string_value: "${itlMs}" } }`,
    ...tensors('input', required, 'dims: [1]'),
    ...tensors('input', optional, 'dims: [1] optional: true'),
    ...tensors('output', OUTPUTS, 'dims: [-1]'),
  ].join('\n');
}

function writeRepository(names, pace) {
  const repository = mkdtempSync(join(tmpdir(), 'loadgen-triton-'));
  process.once('exit', () => rmSync(repository, { recursive: true, force: true }));
  for (const name of names) {
    mkdirSync(join(repository, name, '1'), { recursive: true });
    copyFileSync(MODEL_SOURCE, join(repository, name, '1', 'model.py'));
    writeFileSync(join(repository, name, 'config.pbtxt'), configText(MODELS[name], pace));
  }
  return repository;
}

/** The wheel has a stub for each Python release, and Triton must find the right one in place. */
async function installTriton() {
  const python = await pythonWith('triton', ['nvidia-pytriton==0.7.0']);
  const query =
    'import sys, sysconfig as c; print(c.get_path("purelib"), c.get_python_version(), sys.base_prefix, sep="\\n")';
  const [packages, release, home] = execFileSync(python, ['-c', query]).toString().split('\n');
  const root = join(packages, 'pytriton', 'tritonserver');

  await cached('triton/stub', async (folder) => {
    mkdirSync(folder, { recursive: true });
    cpSync(join(root, 'python_backend_stubs', release), join(root, 'backends', 'python'), {
      recursive: true,
    });
  });
  const env = {
    PYTHONHOME: home,
    PYTHONPATH: packages,
    PATH: `${dirname(python)}:${process.env.PATH}`,
    LD_LIBRARY_PATH: join(packages, 'nvidia_pytriton.libs'),
  };
  return { root, env, python };
}

/**
 * Starts Triton on loopback with explicit model control, so that models can be loaded again with
 * other settings. Returns `{ url, grpcUrl, metricsUrl, repository, python, pid, log(), stop() }`.
 */
export async function startTriton({ models = Object.keys(MODELS), ttftMs = 50, itlMs = 10 } = {}) {
  const { root, env, python } = await installTriton();
  const repository = writeRepository(models, { ttftMs, itlMs });
  const [port, grpcPort, metricsPort] = await Promise.all([freePort(), freePort(), freePort()]);

  const args = [
    `--model-repository=${repository}`,
    `--backend-directory=${join(root, 'backends')}`,
    '--model-control-mode=explicit',
    '--load-model=*',
    '--exit-timeout-secs=3',
    '--allow-gpu-metrics=false',
    ...Object.entries({ http: port, grpc: grpcPort, metrics: metricsPort }).flatMap(
      ([name, number]) => [`--${name}-address=127.0.0.1`, `--${name}-port=${number}`],
    ),
  ];
  const options = { port, readyRoute: '/v2/health/ready', env };
  const server = await startServer(join(root, 'bin', 'tritonserver'), args, options);
  return {
    ...server,
    grpcUrl: `http://127.0.0.1:${grpcPort}`,
    metricsUrl: `http://127.0.0.1:${metricsPort}/metrics`,
    repository,
    python,
  };
}
