import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { modelFolder } from './model.js';
import { cached, condaPrograms, freePort, runProgram, startServer } from './setup.js';

export const OLLAMA_MODEL = 'smollm2';

async function serve(home, settings) {
  const program = join(await condaPrograms('ollama', ['ollama=*=cpu*']), 'ollama');
  const port = await freePort();
  const env = {
    HOME: home,
    OLLAMA_MODELS: join(home, 'models'),
    OLLAMA_HOST: `127.0.0.1:${port}`,
    OLLAMA_NO_CLOUD: '1',
    ...settings,
  };
  const server = await startServer(program, ['serve'], { port, readyRoute: '/api/version', env });
  return { ...server, command: (...args) => runProgram(program, args, env) };
}

/** Ollama's home, with the model imported. Importing converts it to GGUF. */
function ollamaHome() {
  return cached('ollama-home', async (home) => {
    mkdirSync(home, { recursive: true });
    const recipe = join(home, 'Modelfile');
    writeFileSync(recipe, `FROM ${await modelFolder()}\nPARAMETER num_thread 1\n`);
    const server = await serve(home, {});
    await server.command('create', OLLAMA_MODEL, '--file', recipe).finally(server.stop);
  });
}

/** The path of the model as a GGUF file. */
export async function ggufFile() {
  const models = join(await ollamaHome(), 'models');
  const manifest = join(models, 'manifests/registry.ollama.ai/library', OLLAMA_MODEL, 'latest');
  const { layers } = JSON.parse(readFileSync(manifest, 'utf8'));
  const weights = layers.find((layer) => layer.mediaType.endsWith('.model'));
  return join(models, 'blobs', weights.digest.replace(':', '-'));
}

/** Starts Ollama with the model imported. `settings` are its environment variables. */
export async function startOllama(settings = {}) {
  return serve(await ollamaHome(), settings);
}
