import { describe, expect, test } from 'vitest';
import { openWorkload } from '../../src/workload/open.js';
import { DONE, event, mockServer, sendJson, sendStream } from '../support/mock-server.js';
import { prepare } from './harness.js';
import { answer, chatServer, limitOf, promptOf, refuse, routedServer, wordsOf } from './servers.js';

const TOO_FEW = "Invalid 'max_completion_tokens': integer below minimum value. Expected >= 4";
const OVER_BUDGET = '`max_tokens` must be greater than `thinking.budget_tokens`.';

function reasoningModel(body) {
  if ('ignore_eos' in body) return "Unknown parameter: 'ignore_eos'.";
  if ('max_tokens' in body) return "'max_tokens' is not supported. Use 'max_completion_tokens'.";
  return limitOf(body) < 4 && TOO_FEW;
}

describe('a minimum output limit', () => {
  test('is met after the dialect is, and prompts are still sized', async () => {
    const { url } = await chatServer(reasoningModel);
    const { plan, findings } = await prepare({ url });

    expect(plan.target.dialect.maxTokensField).toBe('max_completion_tokens');
    expect([plan.server.templateTokens, findings]).toEqual([9, []]);
  });

  test.each([3, 'uniform:3:8'])('refuses an --output-tokens of %s', async (outputTokens) => {
    const { url } = await chatServer(reasoningModel);
    expect(await prepare({ url, outputTokens })).toMatchObject({
      evidence: expect.stringContaining(TOO_FEW),
      fix: 'The server wants an output limit above 3. Raise --output-tokens.',
    });
  });

  test.each([
    ['max_tokens must be at least 100', (body) => body.max_tokens < 100],
    ['Bad request', (body) => limitOf(body) < 100],
  ])('that is worded "%s" changes no field', async (message, isRefused) => {
    const { url } = await chatServer((body) => isRefused(body) && message);
    const { plan } = await prepare({ url });
    expect(plan.target.dialect).toMatchObject({ maxTokensField: 'max_tokens', ignoreEos: true });
  });

  test("from a thinking budget is judged by the workload's own limit", async () => {
    const { url } = await chatServer((body) => limitOf(body) <= 1024 && OVER_BUDGET);
    const extraBody = { thinking: { type: 'enabled', budget_tokens: 1024 } };

    expect((await prepare({ url, extraBody, outputTokens: 2000 })).findings).toEqual([]);
    expect((await prepare({ url, extraBody, outputTokens: 1024 })).evidence).toContain(OVER_BUDGET);
    const varied = { url, extraBody, outputTokens: 'uniform:900:2000' };
    expect((await prepare(varied)).evidence).toContain(OVER_BUDGET);
  });

  test("from hidden reasoning is judged by the workload's own limit", async () => {
    const thinking = (request, response) =>
      limitOf(request.body) < 500 ? sendStream(response, [DONE]) : answer(request, response);
    const { url } = await mockServer(thinking, { models: ['demo'] });

    expect((await prepare({ url, outputTokens: 2000 })).findings).toEqual([]);
    expect((await prepare({ url, outputTokens: 400 })).code).toBe('empty-reply');
  });
});

/** Refuses an input over 300 tokens, of which the chat template takes 9. */
function inputLimited(model, routes = {}) {
  return routedServer({
    'GET /v1/models': { data: [{ id: 'demo', ...model }] },
    'POST /v1/chat/completions': (request, response) =>
      wordsOf(request.body) + 9 > 300
        ? refuse(response, 400, 'Input length exceeds the maximum allowed length (301 tokens).')
        : answer(request, response),
    ...routes,
  });
}

const SGLANG = { owned_by: 'sglang', max_model_len: 8000 };

describe('an input limit', () => {
  test.each([
    ['LiteLLM', { max_input_tokens: 300 }, {}, null],
    ['TGI', {}, { 'GET /info': { max_input_tokens: 300, max_total_tokens: 8000 } }, 8000],
    ['SGLang', SGLANG, { 'GET /server_info': { max_req_input_len: 301 } }, 8000],
    ['an older SGLang', SGLANG, { 'GET /get_server_info': { max_req_input_len: 301 } }, 8000],
  ])('of %s is kept apart from the context', async (_, model, routes, contextLimit) => {
    const { url } = await inputLimited(model, routes);
    const sized = (inputTokens, more) => prepare({ url, inputTokens, outputTokens: 500, ...more });

    expect((await sized(291)).plan.server).toMatchObject({ inputLimit: 300, contextLimit });
    expect(await sized(292)).toMatchObject({
      problem: 'The prompts cannot fit the input limit of 300 tokens.',
      fix: 'Lower --input-tokens, or add --too-long cut.',
    });

    const workload = await openWorkload((await sized(999, { tooLong: 'cut' })).plan);
    const turn = (await workload.conversation(0)).turn(0, []);
    expect([turn.inputTokens, turn.outputTokens]).toEqual([291, 500]);
  });

  test('that is listed but not enforced gives way to --context-limit', async () => {
    const { url } = await inputLimited({ max_input_tokens: 100 });
    expect((await prepare({ url, inputTokens: 200, contextLimit: 1000 })).findings).toEqual([]);
  });

  test.each([
    { inputTokens: 400 },
    { inputTokens: 'uniform:1:320', requests: 500 },
    { inputTokens: 20, outputTokens: 20, turns: 10 },
  ])('that is not listed is found by a probe of %j', async (shape) => {
    const { url } = await inputLimited(SGLANG);
    expect(await prepare({ url, ...shape })).toMatchObject({
      code: 'context-too-long',
      fix: expect.stringContaining('Keep --input-tokens under 301'),
    });
  });

  test('refuses a run only for a request that the run would send', async () => {
    const { url } = await inputLimited(SGLANG);
    for (let seed = 1; seed <= 8; seed++) {
      const shape = { url, seed, inputTokens: 'uniform:1:600', requests: 1 };
      const workload = await openWorkload((await prepare({ ...shape, preflight: false })).plan);
      const fits = workload.conversation(0).turn(0, []).inputTokens <= 291;
      expect((await prepare(shape)).code).toBe(fits ? undefined : 'context-too-long');
    }
  });

  test('is a warning with --too-long, unless no prompt fits', async () => {
    const { url } = await inputLimited(SGLANG);
    const dropping = (inputTokens) => prepare({ url, inputTokens, requests: 500, tooLong: 'drop' });

    expect((await dropping('uniform:280:400')).findings).toMatchObject([
      { message: expect.stringContaining('about 400 input') },
    ]);
    expect((await dropping('uniform:300:400')).code).toBe('context-too-long');
  });
});

test("the longest request's probe has its length, but warms no prefix cache", async () => {
  const server = await chatServer();
  const { plan } = await prepare({ url: server.url, inputTokens: 'uniform:10:900', requests: 9 });
  const workload = await openWorkload(plan);
  const prompts = Array.from(
    { length: 9 },
    (_, at) => workload.conversation(at).turn(0, []).prompt,
  );

  const probe = server.requests.at(-1).body;
  expect(wordsOf(probe)).toBe(Math.max(...prompts.map((prompt) => wordsOf({ prompt }))));
  expect(prompts.map((prompt) => prompt[0])).not.toContain(promptOf(probe)[0]);
});

test('the output limit does not count towards the context of an embedding model', async () => {
  const { url } = await routedServer({
    'GET /v1/models': { data: [{ id: 'demo', max_model_len: 512 }] },
    'POST /v1/embeddings': { data: [{ embedding: [0.5] }] },
  });
  const sized = (inputTokens) => prepare({ url, backend: 'openai-embeddings', inputTokens });

  expect((await sized(512)).findings).toEqual([]);
  expect((await sized(513)).code).toBe('prompts-too-long');
});

describe("Anthropic's model list", () => {
  const pagedServer = (pages) =>
    routedServer({
      'GET /v1/models': ({ url, headers }, response) => {
        const page = pages[new URLSearchParams(url.split('?')[1]).get('after_id') ?? 'first'];
        const isAllowed = headers['anthropic-version'] && headers['x-api-key'] === 'CANARY-KEY';
        return page && isAllowed ? sendJson(response, 200, page) : refuse(response, 400, 'No');
      },
      'POST /v1/messages': (_, response) =>
        sendStream(response, [
          event({ type: 'content_block_delta', delta: { text: 'a' } }),
          event({ type: 'message_stop' }),
        ]),
    });
  const first = { data: [{ id: 'new' }], has_more: true, last_id: 'new' };
  const options = { backend: 'anthropic', apiKey: 'CANARY-KEY', model: 'old' };

  test('is read to its last page', async () => {
    const last = { data: [{ id: 'old', max_input_tokens: 9000 }], has_more: false, last_id: 'old' };
    const { url } = await pagedServer({ first, new: last });
    const { plan, findings } = await prepare({ url, ...options });

    expect(plan.server.models.map(({ name }) => name)).toEqual(['new', 'old']);
    expect([plan.server.inputLimit, findings]).toEqual([9000, []]);
  });

  test.each([{ first }, { first, new: first }])('counts as none without an end', async (pages) => {
    const { plan, findings } = await prepare({ url: (await pagedServer(pages)).url, ...options });
    expect([plan.server.models, findings]).toEqual([[], []]);
  });
});
