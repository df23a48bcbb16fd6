/** Small stand-ins for the ways in which real servers differ. */
import {
  DONE,
  event,
  mockServer,
  sendJson,
  sendStream,
  token,
  usage,
} from '../support/mock-server.js';

const TEMPLATE_TOKENS = 9;

export const promptOf = (body) =>
  body.prompt ?? body.messages.map(({ content }) => content).join(' ');
export const wordsOf = (body) => promptOf(body).trim().split(/\s+/).length;
export const limitOf = (body) => body.max_tokens ?? body.max_completion_tokens;
export const refuse = (response, status, message) =>
  sendJson(response, status, { error: { message } });

/** Streams a chat reply. It stops at the request's limit, or at 40 tokens. */
export function answer({ body }, response, options = {}) {
  const { tokens = Math.min(limitOf(body), 40), input = wordsOf(body) + TEMPLATE_TOKENS } = options;
  const { firstMs = 0, gapMs = 0 } = options;
  const events = Array.from({ length: tokens }, (_, at) => [firstMs + at * gapMs, token(' word')]);
  return sendStream(response, [...events, usage(tokens, input), DONE]);
}

/** A server with the one model `demo`. If `rejection` returns a message, it answers 400. */
export function chatServer(rejection = () => null, { models = ['demo'], ...options } = {}) {
  const handle = (request, response) => {
    const reason = rejection(request.body);
    return reason ? refuse(response, 400, reason) : answer(request, response, options);
  };
  return mockServer(handle, { models });
}

/** A server of exact routes, as `{ 'GET /path': JSON value or handler }`. `seen` has every request. */
export async function routedServer(routes) {
  const seen = [];
  const mock = await mockServer((request, response) => {
    const key = `${request.method} ${request.url.split('?')[0]}`;
    seen.push(key);
    const route = routes[key];
    if (route === undefined) return sendJson(response, 404, { detail: 'Not Found' });
    return typeof route === 'function' ? route(request, response) : sendJson(response, 200, route);
  });
  return Object.assign(mock, { seen });
}

/** Refuses what does not fit as vLLM does, by status or inside the stream. */
export function limitedTo(context, inStream = false) {
  return (request, response) => {
    const needed = wordsOf(request.body) + TEMPLATE_TOKENS + limitOf(request.body);
    if (needed <= context) return answer(request, response);
    const message = `This model's maximum context length is ${context} tokens. However, you requested ${needed} tokens.`;
    return inStream
      ? sendStream(response, [event({ error: { message } }), DONE])
      : refuse(response, 400, message);
  };
}
