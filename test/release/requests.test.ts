import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, exportedRows } from '../support/cli.js';
import { DONE, event, mockServer, sendStream, token, usage } from '../support/mock-server.js';
import { expected, readJson, readText, released, words } from './fixtures.js';

const EXPECTED = expected('requests');
const COMMON = '--seed 7 --workers 1 --request-id-header x-id --out run';
const SHORT = '--no-preflight --model m --input-tokens 6 --output-tokens 2';

const lines = (...values) => values.map((value) => `${JSON.stringify(value)}\n`);
const CHAT = [token('a'), token('b'), usage(2), DONE];

/** `reply` is what the server answers, and `timed` adds the due times to what is compared. */
const CASES = {
  'synthetic prompts after preflight, at Poisson times': {
    line: '--input-tokens 12 --output-tokens 2 --rate 100 --requests 5',
    timed: true,
  },
  'distributions and a mix of models, at gamma times': {
    line: `--no-preflight --model a=3 --model b --model-choice random --input-tokens normal:10:3
      --output-tokens uniform:2:9 --rate 100 --burstiness 0.5 --exact-rate --requests 6`,
    timed: true,
  },
  'shared prefixes and a pool of prompts, in stages': {
    line: `${SHORT} --prefix-tokens 8 --prefix-count 2 --prefix-share 70% --prompt-pool 4
      --stage 80ms:50 --stage 80ms:20..100`,
    timed: true,
  },
  'scripted conversations': {
    line: `${SHORT} --turns uniform:2:3 --history scripted --max-conversations 1 --requests 6`,
  },
  'a mix from a config file': { line: '--no-preflight --model m --config mix.yaml' },
  'conversations from a dataset': {
    line: `--no-preflight --model m --dataset chats.json --multi-turn --history scripted
      --max-conversations 1 --requests 6`,
  },
  'a trace with hash ids': {
    line: '--no-preflight --model m --dataset trace.jsonl --trace-block-tokens 4 --trace-unit ms',
    timed: true,
  },
  'OpenAI completions': {
    line: `${SHORT} --requests 2 --backend openai-completions --ignore-eos --body-style vllm`,
    reply: [event({ choices: [{ index: 0, text: 'a' }] }), usage(1), DONE],
  },
  Anthropic: {
    line: `${SHORT} --requests 2 --backend anthropic`,
    reply: [
      event({ type: 'content_block_delta', delta: { type: 'text_delta', text: 'a' } }),
      event({ type: 'message_stop' }),
    ],
  },
  TGI: {
    line: `${SHORT} --requests 2 --backend tgi`,
    reply: [event({ token: { text: 'a' }, generated_text: 'a', details: { generated_tokens: 1 } })],
  },
  Ollama: {
    line: `${SHORT} --requests 2 --backend ollama`,
    reply: lines({ message: { content: 'a' }, done: false }, { done: true, eval_count: 1 }),
    type: 'application/x-ndjson',
  },
  'a stored template': {
    line: `${SHORT} --requests 2 --backend ./template.yaml`,
    reply: [event({ pieces: [{ text: 'a' }], used: { in: 6, out: 1 } }), 'data: END\n\n'],
  },
  'a stored module': {
    line: `${SHORT} --requests 2 --backend ./backend.mjs`,
    reply: lines({ token: 'a' }, { stats: { read: 6, written: 1 } }),
    type: 'application/x-ndjson',
  },
};

async function send(args, reply = CHAT, type = undefined) {
  const answer = (_, response) => sendStream(response, reply, type);
  const server = await mockServer(answer, { models: ['m'] });
  const cwd = released('inputs');
  const { code, stderr } = await cli([...args, ...words(COMMON), '--url', server.url], { cwd });
  expect(code, stderr).toBe(0);
  return { server, folder: join(cwd, 'run') };
}

test.for(Object.keys(CASES))('a seed gives the requests of the release: %s', async (name) => {
  const { line, reply, type, timed } = CASES[name];
  const { server, folder } = await send(words(line), reply, type);
  const { requests, bodies_digest } = readJson(folder, 'summary.json');

  // Preflight's probes come first, and are not the seed's.
  const bodies = server.requests
    .slice(-requests.succeeded)
    .map(({ headers, method, url, text }) => `${headers['x-id']} ${method} ${url} ${text}`)
    .sort();
  const rows = timed ? await exportedRows(folder) : [];
  const due_ms = rows.sort((a, b) => a.conversation - b.conversation).map((row) => row.due_ms);

  expect({ bodies, bodies_digest, due_ms }).toEqual(EXPECTED[name]);
});

test('plan.json saves the command that the release saved, without secrets', async () => {
  const line = `${SHORT} --api-key CANARY-KEY --header x-team:CANARY-HEADER --ignore-eos
    --extra-body {"top_p":0.9,"user":"it's"} --backend openai-chat --endpoint /v2/chat
    --connect-timeout 30 --conversation-rate 100 --arrival constant --max-concurrency 4
    --max-conversations 3 --requests 4 --duration 1m --timeout 50s --drain 40000ms
    --max-error-rate 50% --prefix-tokens 4 --prefix-count 2 --too-long cut --context-limit 4096
    --turns 2 --think-time uniform:1ms:2ms --history scripted --session-header x-session
    --slo ttft.p99=50s --slo errors=1% --goodput e2e=50s --gpus 2 --gpu-price 1.50
    --record-events -v`;
  const { server, folder } = await send(words(line));
  const text = readText(folder, 'plan.json').replaceAll(`:${server.port}`, ':PORT');

  expect(text).not.toContain('CANARY');
  expect(JSON.parse(text).command).toEqual(EXPECTED['saved command']);
});
