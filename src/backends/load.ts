import type { Backend } from '../core/backend.js';
import type { Secrets, Target } from '../core/plan.js';
import { type BackendName, isBackendName } from './catalog.js';
import { type BackendSettings, backendSettings } from './settings.js';

type Factory = (settings: BackendSettings) => Backend;

const BUILT_IN: Readonly<Record<BackendName, () => Promise<Factory>>> = {
  'openai-chat': async () => (await import('./openai.js')).openAiChat,
  'openai-completions': async () => (await import('./openai.js')).openAiCompletions,
  'openai-responses': async () => (await import('./openai-responses.js')).openAiResponses,
  'openai-transcriptions': async () =>
    (await import('./openai-transcriptions.js')).openAiTranscriptions,
  'openai-embeddings': async () => (await import('./embeddings.js')).openAiEmbeddings,
  'tei-embeddings': async () => (await import('./embeddings.js')).teiEmbeddings,
  rerank: async () => (await import('./rerank.js')).rerank,
  'tei-rerank': async () => (await import('./rerank.js')).teiRerank,
  anthropic: async () => (await import('./anthropic.js')).anthropic,
  'vllm-generate': async () => (await import('./vllm-generate.js')).vllmGenerate,
  sglang: async () => (await import('./sglang.js')).sglang,
  tgi: async () => (await import('./tgi.js')).tgi,
  mii: async () => (await import('./mii.js')).mii,
  ollama: async () => (await import('./ollama.js')).ollama,
  triton: async () => (await import('./triton/http.js')).tritonHttp,
  'triton-grpc': async () => (await import('./triton/grpc.js')).tritonGrpc,
};

/**
 * Imports only the target's back end, which keeps start-up short and valibot out of most workers.
 */
export async function loadBackend(target: Target, secrets: Secrets): Promise<Backend> {
  const { backend } = target;
  const settings = backendSettings(target, secrets);
  if (isBackendName(backend)) return (await BUILT_IN[backend]())(settings);
  if (/\.[cm]?[jt]s$/i.test(backend))
    return (await import('./module.js')).loadModule(backend, settings);
  return (await import('./template/backend.js')).loadTemplate(backend, settings);
}
