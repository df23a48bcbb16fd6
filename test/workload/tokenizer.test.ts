import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PreTrainedTokenizer } from '@huggingface/transformers';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { loadTokenizer } from '../../src/workload/tokenizer/tokenizer.js';
import { wordCounter } from '../../src/workload/tokenizer/word-counter.js';
import { scratch } from '../support/cli.js';
import { mockServer } from '../support/mock-server.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { isolateCaches, jsonl, play, save } from './harness.js';
import { SAMPLES, withRoles } from './samples.js';

isolateCaches();

const COMMIT = 'a'.repeat(40);
const PROSE = fc
  .array(
    fc.constantFrom(
      ' ',
      ' ',
      'able',
      'act',
      '<|end|>',
      'the',
      "'s",
      '\n',
      '.',
      '12',
      'é',
      '🙂',
      '\u00a0',
    ),
  )
  .map((parts) => parts.join(''));

function reference(folder) {
  const read = (name) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
  const tokenizer = new PreTrainedTokenizer(read('tokenizer.json'), read('tokenizer_config.json'));
  return {
    count: (text) => tokenizer.encode(text, { add_special_tokens: false }).length,
    countChat: (messages) =>
      tokenizer.apply_chat_template(messages, {
        add_generation_prompt: true,
        return_tensor: false,
        return_dict: false,
      }).length,
  };
}

async function hub(handle) {
  const server = await mockServer(handle);
  vi.stubEnv('HF_ENDPOINT', server.url);
  for (const name of ['HF_HUB_CACHE', 'HF_HUB_OFFLINE', 'TRANSFORMERS_OFFLINE', 'HF_TOKEN'])
    vi.stubEnv(name, '');
  for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, '*');
  return server;
}

test('counts text and chats as transformers does, word by word too', async () => {
  const folder = writeTokenizer(scratch());
  const [ours, theirs] = [await loadTokenizer(folder), reference(folder)];
  const quick = wordCounter(ours);
  expect(quick).not.toBe(ours.count);
  const merging = ours.quickCounter();
  expect(merging).not.toBe(ours.count);

  const agree = (text) => {
    expect([ours.count(text), quick(text), merging(text)]).toEqual(
      Array(3).fill(theirs.count(text)),
    );
  };
  fc.assert(fc.property(PROSE, agree), { seed: 1, numRuns: 300 });
  const chat = withRoles([' Hello there ', 'Hi.', 'Bye']);
  expect(ours.countChat(chat)).toBe(theirs.countChat(chat));
  expect(ours.renderChat(chat)).toMatch(/^<\|begin\|><\|start\|>user\nHello there<.*assistant\n$/s);
  expect(ours.specialTokens).toBe(0);
  const bare = await loadTokenizer(writeTokenizer(scratch(), { chatTemplate: null }));
  expect(bare.countChat(chat)).toBeNull();
});

test.each([1000, 150, 0])('prompts are exact with a tokenizer of %i merges', async (merges) => {
  const tokenizer = writeTokenizer(scratch(), { merges });
  const { count } = reference(tokenizer);
  const verse = save('verse.txt', SAMPLES['verse.txt']);
  const shapes = [
    { inputTokens: 4000 },
    { inputTokens: 'uniform:1:40', prefixTokens: 30 },
    { dataset: save('trace.jsonl', SAMPLES['mooncake.jsonl']) },
    { dataset: verse, inputTokens: 550 },
  ];
  for (const shape of shapes) {
    const { turns } = await play({ ...shape, tokenizer }, 3);
    expect(turns.map((turn) => count(turn.prompt))).toEqual(turns.map((turn) => turn.inputTokens));
  }
});

test("a dataset's rows are counted, and cut to the exact token", async () => {
  const tokenizer = writeTokenizer(scratch());
  const { count, countChat } = reference(tokenizer);
  const rows = [{ prompt: 'a naïve 🙂 act '.repeat(30), completion: 'able to act' }];
  const options = { tokenizer, dataset: save('rows.jsonl', jsonl(rows)) };

  const [whole] = (await play(options, 1)).turns;
  expect([whole.inputTokens, whole.outputTokens]).toEqual([
    count(rows[0].prompt),
    count('able to act'),
  ]);
  for (let contextLimit = 100; contextLimit < 112; contextLimit++) {
    const [cut] = (await play({ ...options, contextLimit, tooLong: 'cut' }, 1)).turns;
    expect(cut.prompt.isWellFormed()).toBe(true);
    expect(countChat(cut.messages) + cut.outputTokens).toBeLessThanOrEqual(contextLimit);
    expect(countChat(cut.messages) + cut.outputTokens).toBeGreaterThan(contextLimit - 6);
  }
});

test('a hub id is fetched once, with the key, into the cache that Python reads', async () => {
  const folder = writeTokenizer(scratch());
  const keys = { hub: [], store: [] };
  const store = await mockServer(({ url, headers }, response) => {
    keys.store.push(headers.authorization);
    response.end(readFileSync(join(folder, url)));
  });
  await hub(({ url, headers }, response) => {
    keys.hub.push(headers.authorization);
    const [, name] = /^\/org\/model\/resolve\/main(\/tokenizer.*)/.exec(url) ?? [];
    response.writeHead(
      name ? 302 : 404,
      name && { location: store.url + name, 'x-repo-commit': COMMIT },
    );
    response.end();
  });
  vi.stubEnv('HF_TOKEN', 'hf_CANARY');

  await loadTokenizer('org/model');
  const again = await loadTokenizer('org/model');

  expect(again.countChat(withRoles(['hi']))).toBe(reference(folder).countChat(withRoles(['hi'])));
  expect(keys).toEqual({ hub: Array(3).fill('Bearer hf_CANARY'), store: [undefined, undefined] });
  const cached = join(process.env.HF_HOME, 'hub/models--org--model');
  expect(readFileSync(join(cached, 'refs/main'), 'utf8')).toBe(COMMIT);
  expect(reference(join(cached, 'snapshots', COMMIT)).count('able')).toBe(again.count('able'));
});

test('what Python has cached is used without the network', async () => {
  await hub(() => {});
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  const cached = join(process.env.HF_HOME, 'hub/models--org--model');
  writeTokenizer(join(cached, 'snapshots', COMMIT));
  mkdirSync(join(cached, 'refs'));
  writeFileSync(join(cached, 'refs/main'), COMMIT);

  expect((await loadTokenizer('org/model')).count('able')).toBe(1);
  await expect(loadTokenizer('org/other')).rejects.toThrow('HF_HUB_OFFLINE');
});

/** The 256 bytes, then tokens that only the right split and the right order of merges reach. */
const TIKTOKEN = [
  ...Array.from({ length: 256 }, (_, byte) => [byte]),
  ...['bc', 'ab', 'cd', ' a', '12', '123', '1234', 'aB', "'s", 'xyz', '中', 'a中'],
]
  .map((token, rank) => `${Buffer.from(token).toString('base64')} ${rank}\n`)
  .join('');

test('a repository with only a tiktoken.model is read, at a revision with slashes', async () => {
  const files = {
    'tiktoken.model': TIKTOKEN,
    'tokenizer_config.json': JSON.stringify({
      added_tokens_decoder: { 300: { content: '<|im_end|>' } },
      chat_template: '{{ messages[0].content }}<|im_end|>',
    }),
  };
  await hub(({ url }, response) => {
    const file = files[url.replace('/org/kimi/resolve/refs%2Fpr%2F1/', '')];
    response.writeHead(file ? 200 : 404, { 'x-repo-commit': COMMIT }).end(file);
  });
  await loadTokenizer('org/kimi@refs/pr/1');
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  const tokenizer = await loadTokenizer('org/kimi@refs/pr/1');

  const counts = { abcd: 3, '1234': 2, aB: 2, "a's a": 3, xyz: 1, xyzz: 4, a中: 2, é: 2 };
  for (const count of [tokenizer.count, wordCounter(tokenizer)]) {
    expect(Object.keys(counts).map((text) => count(text))).toEqual(Object.values(counts));
  }
  expect(tokenizer.countChat(withRoles(['ab']))).toBe(2);
  const ref = join(process.env.HF_HOME, 'hub/models--org--kimi/refs/refs/pr/1');
  expect(readFileSync(ref, 'utf8')).toBe(COMMIT);
});

test.each([
  [`${TIKTOKEN}<html>`, 'Line 269 is not a token'],
  ['YQ== 0\n', 'each of the 256 bytes'],
])('a damaged tiktoken.model is explained', async (content, words) => {
  await expect(loadTokenizer(save('tiktoken.model', content))).rejects.toThrow(words);
});

test("the hub's variables mean what they do in Python", async () => {
  const [folder, home] = [writeTokenizer(scratch()), scratch()];
  const keys = new Set();
  await hub(({ url, headers }, response) => {
    keys.add(headers.authorization);
    if (!url.endsWith('/tokenizer.json')) return response.writeHead(404).end();
    response.writeHead(200, { 'x-repo-commit': COMMIT });
    response.end(readFileSync(join(folder, 'tokenizer.json')));
  });
  const variables = {
    HOME: home,
    TEAM: 'red',
    HF_HOME: '~/$TEAM',
    HF_TOKEN: 'hf_CANARY',
    HF_HUB_DISABLE_IMPLICIT_TOKEN: '1',
    TRANSFORMERS_OFFLINE: '1',
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);

  await expect(loadTokenizer('org/model')).rejects.toThrow('Unset TRANSFORMERS_OFFLINE');
  vi.stubEnv('HF_HUB_OFFLINE', '0');
  await loadTokenizer('org/model');

  expect(existsSync(join(home, 'red/hub/models--org--model/refs/main'))).toBe(true);
  expect([...keys]).toEqual([undefined]);
});

test.each([
  [401, /401.*\n.*set HF_TOKEN/],
  [404, /has a tokenizer\.json/],
  [200, /not JSON/],
  [null, /HF_ENDPOINT/],
])('a hub that answers %s gives a remedy', async (status, words) => {
  await hub((_, response) =>
    status ? response.writeHead(status).end('<html>') : response.destroy(),
  );
  await expect(loadTokenizer('demo')).rejects.toThrow(words);
});

test('a missing or damaged tokenizer is explained', async () => {
  const folder = writeTokenizer(scratch());
  const file = join(folder, 'tokenizer.json');
  for (const [content, words] of [
    ['{"model": ', 'not valid JSON'],
    ['{}', 'no "model"'],
    ['{"model": {"type": "BPE"}}', 'not a tokenizer.json'],
    ['version https://git-lfs.github.com/spec/v1', 'git lfs pull'],
  ]) {
    writeFileSync(file, content);
    await expect(loadTokenizer(file)).rejects.toThrow(words);
  }
  rmSync(file);
  await expect(loadTokenizer(folder)).rejects.toThrow('no tokenizer at');
});
