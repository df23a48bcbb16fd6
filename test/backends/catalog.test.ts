import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { modelInRoute, resolveBackend, splitRoute } from '../../src/backends/catalog.js';
import { fileWith } from './probe.js';

test.each([
  ['/', '', null, null],
  ['/openai/', '/openai', null, null],
  ['/openai/v1', '/openai/v1', null, null],
  ['/openai/v1/chat/completions', '/openai', '/v1/chat/completions', 'openai-chat'],
  ['/v1/chat/completions/', '', '/v1/chat/completions', 'openai-chat'],
  ['/deployments/x/chat/completions', '/deployments/x', '/chat/completions', 'openai-chat'],
  ['/v1/completions', '', '/v1/completions', 'openai-completions'],
  ['/v1/responses', '', '/v1/responses', 'openai-responses'],
  ['/v1/embeddings', '', '/v1/embeddings', 'openai-embeddings'],
  ['/v1/messages', '', '/v1/messages', 'anthropic'],
  ['/api/generate', '', '/api/generate', 'ollama'],
  ['/generate_stream', '', '/generate_stream', 'tgi'],
  ['/app/generate', '/app', '/generate', null],
  ['/generate/', '', '/generate/', null],
  ['/mii/demo', '', '/mii/demo', 'mii'],
  ['/mii/v1', '/mii/v1', null, null],
  ['/v2/models/m/generate_stream', '', '/v2/models/m/generate_stream', 'triton'],
  ['/t/v2/models/m/versions/2/infer', '/t', '/v2/models/m/versions/2/infer', 'triton'],
])('splits %s', (path, base, route, backend) => {
  expect(splitRoute(path)).toEqual({ base, route, backend });
});

test('finds the model in a route', () => {
  const routes = ['/v2/models/a%20b/versions/2/infer', '/mii/100%', '/v1/completions', null];
  expect(routes.map(modelInRoute)).toEqual(['a b', '100%', null, null]);
});

test('resolves a name, and a file to its absolute path', () => {
  const file = fileWith('mine.yaml', '');
  expect(resolveBackend('tgi')).toBe('tgi');
  expect(resolveBackend(relative('.', file))).toBe(file);
});

test.each([
  ['olama', 'Try --backend ollama'],
  ['vllm', 'Try --backend openai-chat'],
  ['zzzzzzzz', 'The built-in ones are openai-chat, '],
  ['missing.yaml', 'there is no such file'],
])('explains the back end %s', (typed, words) => {
  expect(() => resolveBackend(typed)).toThrow(words);
});
