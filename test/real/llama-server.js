import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { modelFolder } from './model.js';
import { ggufFile } from './ollama-server.js';
import { cached, condaPrograms, freePort, runProgram, startServer } from './setup.js';

const LLAMA_MODEL = 'smollm2';

/** The model in 8 bits, which a CPU runs several times faster. */
async function quantizedFile(programs) {
  const file = (folder) => join(folder, 'smollm2-q8_0.gguf');
  const quantize = async (folder) => {
    mkdirSync(folder, { recursive: true });
    await runProgram(join(programs, 'llama-quantize'), [await ggufFile(), file(folder), 'Q8_0', 1]);
  };
  return file(await cached('smollm2-gguf', quantize));
}

/**
 * Sets llama.cpp up without starting it. `program` and `args` serve the model on one thread, once
 * a `--port` is added; `tokenizer` is a folder for `--tokenizer`.
 */
export async function setUpLlama() {
  const programs = await condaPrograms('llama-cpp', ['llama.cpp=*=cpu*']);
  const program = join(programs, 'llama-server');
  const modelFile = await quantizedFile(programs);
  const args = [
    ...['--model', modelFile, '--alias', LLAMA_MODEL, '--host', '127.0.0.1'],
    ...['--threads', '1', '--threads-batch', '1'],
    // The conversion does not record how this model splits text, which changes some counts.
    ...['--override-kv', 'tokenizer.ggml.pre=str:smollm'],
  ];
  return { program, args, modelFile, model: LLAMA_MODEL, tokenizer: await modelFolder() };
}

/**
 * Starts `llama-server` with further arguments, such as `['--parallel', 4, '--metrics']`.
 * Returns `{ url, port, pid, log(), stop(), model, modelFile, tokenizer }`.
 */
export async function startLlama(extraArgs = [], { readyRoute = '/health' } = {}) {
  const { program, args, ...files } = await setUpLlama();
  const port = await freePort();
  const allArgs = [...args, '--port', port, ...extraArgs];
  const env = { OMP_NUM_THREADS: '1', MKL_NUM_THREADS: '1' };
  return { ...files, ...(await startServer(program, allArgs, { port, readyRoute, env })) };
}
