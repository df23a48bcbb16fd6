import { expect, test } from 'vitest';
import { requestPath, sidePath } from '../../src/core/url.js';

const endpoint = (base, route = null, query = '') => ({ origin: 'http://h', base, route, query });

test.each([
  ['', '/v1/chat/completions'],
  ['/openai', '/openai/v1/chat/completions'],
  ['/openai/v1', '/openai/v1/chat/completions'],
  ['/myv1', '/myv1/v1/chat/completions'],
])('joins the base "%s" to a route without doubling', (base, expected) => {
  expect(requestPath(endpoint(base), '/v1/chat/completions')).toBe(expected);
});

test("keeps the user's route and both queries", () => {
  const azure = endpoint('/d/x', '/chat/completions', 'api-version=1');

  expect(requestPath(azure, '/v1/chat/completions?a=b')).toBe(
    '/d/x/chat/completions?api-version=1&a=b',
  );
  expect(sidePath(azure, '/v1/models')).toBe('/d/x/v1/models?api-version=1');
});
