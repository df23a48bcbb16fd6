/** A real LiteLLM proxy in front of one server, and the log that its own HTTP logger posts. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { NO_TELEMETRY, pythonEnvironment } from '../../bench/support/python.mjs';
import { WORK } from './loadgen.js';
import { freePort, startServer } from './setup.js';

export const MASTER_KEY = 'sk-check-0123456789abcdef';

/** Keeps each batch of the log as the JSON list that was posted. */
async function startCollector() {
  const batches = [];
  const server = createServer(async (request, response) => {
    batches.push(await text(request));
    response.end('{}');
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { batches, url: `http://127.0.0.1:${server.address().port}` };
}

export async function startLiteLlm(upstream, model) {
  const { bin, version } = await pythonEnvironment('litellm');
  const collector = await startCollector();
  const route = { model: `hosted_vllm/${model}`, api_base: `${upstream}/v1` };
  const config = {
    model_list: [{ model_name: model, litellm_params: route }],
    litellm_settings: { callbacks: ['generic_api'] },
    general_settings: { master_key: MASTER_KEY },
  };
  const file = join(WORK, 'litellm.yaml');
  writeFileSync(file, JSON.stringify(config));

  const port = await freePort();
  const args = ['--config', file, '--host', '127.0.0.1', '--port', port];
  const env = {
    ...NO_TELEMETRY,
    GENERIC_LOGGER_ENDPOINT: collector.url,
    // It would otherwise download these at start-up.
    LITELLM_LOCAL_MODEL_COST_MAP: 'True',
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: 'True',
    LITELLM_LOCAL_AUTOROUTER_PRESETS: 'True',
    LITELLM_LOCAL_BLOG_POSTS: 'True',
    LITELLM_LOCAL_POLICY_TEMPLATES: 'True',
  };
  const readyRoute = '/health/liveliness';
  const server = await startServer(join(bin, 'litellm'), args, { port, readyRoute, env });
  return { ...server, version, batches: collector.batches };
}
