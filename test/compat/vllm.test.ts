import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readCommandLine } from '../../src/compat/native-flags.js';
import { readDialect, splitProgram } from '../../src/compat/vllm/dialect.js';
import { VLLM_FLAGS } from '../../src/compat/vllm/flags.js';
import { translateVllm } from '../../src/compat/vllm/translate.js';
import { arrivalTimeUs } from '../../src/core/rate-curve.js';
import { makePlan } from '../../src/options/make-plan.js';
import { prepareRun } from '../../src/run/prepare.js';
import { SILENT } from '../../src/run/run.js';
import { openWorkload } from '../../src/workload/open.js';
import { DONE, delta, event, mockServer, sendStream, token } from '../support/mock-server.js';
import { openAiServer, shareGpt, text, workspace } from './fixtures.js';

/** Translates without running. `@` stands for the test's folder. */
async function translate(typed, place = workspace()) {
  vi.stubEnv('LOADGEN_CACHE', join(place.cwd, '.cache'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const notes = [];
  const notifier = { note: (it) => notes.push(it), warn: (it) => notes.push(it.message) };
  const words = `${typed} --model m`.trim().split(/\s+/);
  const [program, flags] = splitProgram(words.map((word) => word.replace('@', `${place.cwd}/`)));
  const line = readCommandLine(flags, VLLM_FLAGS);
  const dialect = readDialect(line, program, notifier);
  const { options } = await translateVllm(line, dialect, notifier);
  const { plan } = await makePlan(options);
  const samples = () => readFileSync(options.dataset, 'utf8').trim().split('\n').map(JSON.parse);
  return { dialect, options, plan, samples, notes: [...notes, ...line.unusedNotes()].join('\n') };
}

describe('translation', () => {
  test('random-mm gives image counts and sizes, and refuses video', async () => {
    const images = '--backend openai-chat --dataset-name random-mm';
    const buckets = `${images} --random-mm-bucket-config {(720,1280,1):0.4,(64,64,8):0.1}`;
    const { options } = await translate(`${buckets} --random-mm-base-items-per-request 2
      --random-mm-num-mm-items-range-ratio 1 --random-mm-limit-mm-per-prompt {"image":3,"video":0}`);

    expect(options).toMatchObject({ images: 'uniform:0:3', imageSize: ['1280x720=0.4'] });
    expect((await translate(images)).options.imageSize).toEqual(['256x256=0.5', '1280x720=0.5']);
    await expect(translate(buckets)).rejects.toThrow('loadgen makes no video');
  });

  test("reaches DeepSpeed-MII's OpenAI server without streaming", async () => {
    expect(
      (await translate('--backend deepspeed-mii --endpoint /v1/completions --dataset-name random'))
        .options,
    ).toMatchObject({
      backend: 'openai-completions',
      stream: false,
      extraBody: { temperature: 0.01, top_p: 1 },
    });
  });

  test("has vllm bench serve's defaults", async () => {
    expect((await translate('')).options).toMatchObject({
      url: 'http://127.0.0.1:8000',
      backend: 'openai-completions',
      requests: 1000,
      maxConcurrency: 1000,
      inputTokens: 1024,
      outputTokens: 128,
      ignoreEos: true,
      seed: 0,
    });
  });

  test.each([
    ['--random-range-ratio 0.5', 'current', 'uniform:50:150', 'uniform:5:15'],
    ['--random-range-ratio {"input":0.1,"output":0}', 'current', 'uniform:90:111', 10],
    ['--random-range-ratio 0.5 --dialect legacy', 'legacy', 'uniform:50:100', 'uniform:5:10'],
    ['--random-range-ratio 0.5 --best-of 1', 'legacy', 'uniform:50:100', 'uniform:5:10'],
    ['--random-range-ratio 1.0', 'legacy', 100, 10],
    ['benchmark_serving.py', 'legacy', 100, 10],
    ['benchmark_serving.py --random-range-ratio 0', 'current', 100, 10],
  ])('%s is of the %s dialect', async (flags, dialect, inputTokens, outputTokens) => {
    const lengths = '--dataset-name random --random-input-len 100 --random-output-len 10';
    const found = await translate(`${flags} ${lengths}`);
    expect(found).toMatchObject({ dialect, options: { inputTokens, outputTokens } });
  });

  test.each([
    ['linear', (share) => 10 + 90 * share],
    ['exponential', (share) => 10 * 10 ** share],
  ])('a ramp that is %s keeps to the rate of each request', async (strategy, rateAt) => {
    const ramp = `--ramp-up-strategy ${strategy} --ramp-up-start-rps 10 --ramp-up-end-rps 100`;
    const { plan } = await translate(ramp);
    let seconds = 0;
    for (let request = 1; request <= 1000; request++) {
      seconds += 1 / rateAt((request - 0.5) / 1000);
      expect(arrivalTimeUs(plan.load, request) / 1e6 / seconds).toBeCloseTo(1, 1);
    }
  });

  test('reports overridden and unused flags', async () => {
    const { notes, options } = await translate(
      '--input-len 7 --random-input-len 9 --sonnet-input-len 5 --burstiness 2 --output-tokens 3',
    );
    expect(options).toMatchObject({ inputTokens: 7, outputTokens: '3' });
    for (const flag of ['--random-input-len', '--sonnet-input-len', '--burstiness']) {
      expect(notes).toContain(`${flag} has no effect`);
    }
    expect(notes).toContain('--output-tokens wins');
  });

  test("expands conversations by KubeAI's rule", async () => {
    const place = workspace();
    const messages = ['one', text(5), 'three', 'x', 'five'];
    const conversations = [messages, ['alone'], ['late', text(6)], ['too late', text(6)]].map(
      (values) => ({ conversations: values.map((value) => ({ from: 'gpt', value })) }),
    );
    place.write('chats.json', JSON.stringify(conversations));
    const flags = '--dataset-path @chats.json --tokenizer @tok --max-conversations 4';

    const { samples } = await translate(flags, place);
    expect(samples().sort((one, other) => one.output_tokens - other.output_tokens)).toEqual([
      { prompt: 'User: one\n', output_tokens: 5 },
      { prompt: 'User: late\n', output_tokens: 6 },
    ]);
    const fixed = await translate(`${flags} --sharegpt-output-len 2`, place);
    expect(fixed.samples().map(({ prompt }) => prompt)).toContain(
      `User: one\nAssistant: ${text(5)}\nUser: three\nAssistant: x\nUser: five\n`,
    );
    const estimated = await translate('--dataset-path @chats.json --max-conversations 9', place);
    for (const { output_tokens } of estimated.samples()) expect(output_tokens % 1).toBe(0);

    place.write('empty.json', JSON.stringify([conversations[1]]));
    const none = translate(`${flags} --dataset-path @empty.json`, place);
    await expect(none).rejects.toThrow("has no prompt that passes KubeAI's limits");
  });

  test('builds sonnets from a shared prefix and random lines, in the chat template', async () => {
    const place = workspace();
    const verses = Array.from({ length: 50 }, (_, at) => text(9, at).trim());
    place.write('poem.txt', verses.join('\r\n'));
    const { samples } = await translate(
      '--dataset-name sonnet --dataset-path @poem.txt --tokenizer @tok --num-prompts 5',
      place,
    );
    expect(new Set(samples().map(({ prompt }) => prompt)).size).toBe(5);
    for (const { prompt, output_tokens } of samples()) {
      expect(prompt).toMatch(/^<\|begin\|><\|start\|>user\n.+<\|start\|>assistant\n$/s);
      expect(prompt).toContain(verses.slice(0, 10).join('\n'));
      expect(output_tokens).toBe(150);
    }
  });

  test("takes a custom file's own lengths, and stops at its end when asked", async () => {
    const place = workspace();
    const rows = [3, 4].map((tokens) => ({ prompt: `Say ${tokens}`, output_tokens: tokens }));
    place.write('own.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'));
    const { samples, options } = await translate(
      `--dataset-name custom --dataset-path @own.jsonl --custom-output-len -1 --disable-shuffle
       --skip-chat-template --no-oversample`,
      place,
    );
    expect(samples()).toEqual(rows);
    expect(options.requests).toBe(2);
  });
});

describe('datasets', () => {
  /** The requests that a run would send. `content` is that of the file `@data`. */
  async function requestsOf(flags, content = '') {
    const place = workspace();
    place.write('data', content);
    const { options, notes } = await translate(`${flags} --tokenizer @tok`, place);
    const { plan } = await prepareRun(options, { notifier: SILENT, offline: true });
    const workload = await openWorkload(plan);
    onTestFinished(() => workload.close());

    const turns = [];
    for (let at = 0; at < options.requests; at++) {
      turns.push((await workload.conversation(at)).turn(0, []));
    }
    return { turns, notes, plan };
  }

  test('hf sends first messages, and leaves out those that are too short', async () => {
    const { turns } = await requestsOf(
      '--dataset-name hf --dataset-path @data --hf-output-len 5 --num-prompts 3',
      shareGpt(4, 2, (id) => (id === 0 ? 1 : 8)),
    );

    expect(turns.map(({ prompt }) => prompt[0]).sort()).toEqual(['1', '2', '3']);
    expect(turns.map(({ outputTokens }) => outputTokens)).toEqual([5, 5, 5]);
  });

  test("looks for a hub's dataset in the hub's cache, also where rows are sampled", async () => {
    const place = workspace();
    vi.stubEnv('HF_HUB_OFFLINE', '1');
    vi.stubEnv('HF_HOME', join(place.cwd, 'hub'));
    const failure = (flags) => translate(flags, place).catch((error) => error.message);

    const notCached = /"o\/d" could not be fetched.*not in the cache/s;
    const direct = await failure('--dataset-name hf --dataset-path o/d');
    expect(direct).toMatch(notCached);
    expect(await failure('--dataset-name custom --dataset-path hf://o/d')).toMatch(notCached);
    expect(await failure('--dataset-name hf --dataset-path o/d --hf-split test')).toContain(
      '--hf-split is not',
    );
  });

  test('burstgpt takes the lengths of answered rows, without their times', async () => {
    const rows = [
      'Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type',
      '5,GPT-4,20,3,23,Conversation log',
      '900,GPT-4,50,0,50,Conversation log',
      '950,ChatGPT,40,9,49,Conversation log',
      '9000,GPT-4,30,4,34,API log',
    ];
    const flags = '--dataset-name burstgpt --dataset-path @data --num-prompts 3';
    const { turns, notes, plan } = await requestsOf(flags, rows.join('\n'));

    const lengths = turns.map((turn) => [turn.inputTokens, turn.outputTokens, turn.model].join());
    expect(lengths.sort()).toEqual(['20,3,m', '30,4,m', '40,9,m']);
    expect(plan.load.kind).toBe('closed');
    expect(notes).toContain("vLLM keeps only GPT-4's");
  });

  test("spec_bench sends a category's first turns in the chat template", async () => {
    const row = (category, first) => JSON.stringify({ category, turns: [first, 'later'] });
    const { turns } = await requestsOf(
      `--dataset-name spec_bench --dataset-path @data --spec-bench-category math
      --spec-bench-output-len 2 --num-prompts 2`,
      [row('math', 'add'), row('writing', 'rhyme'), row('math', 'divide')].join('\n'),
    );

    const asked = turns.map(({ prompt }) => /user\W+(\w+).*assistant/s.exec(prompt)[1]);
    expect(asked.sort()).toEqual(['add', 'divide']);
    expect(turns[0].outputTokens).toBe(2);
  });

  test('prefix_repetition uses each prefix equally often', async () => {
    const { turns } = await requestsOf(`--dataset-name prefix_repetition --num-prompts 12
      --prefix-repetition-prefix-len 10 --prefix-repetition-suffix-len 4
      --prefix-repetition-num-prefixes 4`);

    const prefixes = turns.map(({ prompt }) => prompt.trim().split(' ').slice(0, 10).join(' '));
    const uses = [...new Set(prefixes)].map((one) => prefixes.filter((it) => it === one).length);
    expect(uses).toEqual([3, 3, 3, 3]);
    expect(new Set(turns.map(({ prompt }) => prompt)).size).toBe(12);
  });
});

describe('through the command', () => {
  test('prints a command that sends the same bodies, without the key', async () => {
    const server = await openAiServer(['m']);
    const place = workspace();
    place.write('chats.json', shareGpt(3, 4));
    const line = `vllm --base-url ${server.url} --model m --dataset-path chats.json --tokenizer tok
      --max-conversations 6 --num-prompts 6 --max-concurrency 1 --no-preflight --workers 1`;

    const [printed] = await Promise.all([
      place.run(`${line} --print-command --api-key CANARY`),
      place.run(line),
    ]);
    expect(printed.stdout + printed.stderr).not.toContain('CANARY');
    const theirs = server.requests.splice(0).map((request) => request.text);
    await place.run(printed.stdout.replace(/^loadgen |'/g, ''));
    expect(theirs).toHaveLength(6);
    expect(server.requests.map((request) => request.text)).toEqual(theirs);
  });

  test('warms up, profiles, finds the model and appends its result', async () => {
    const server = await openAiServer([{ id: 'served', root: 'tok' }]);
    const place = workspace();
    place.write('all.json', '{"earlier": true}');
    const { code } = await place.run(`vllm bench serve --base-url ${server.url} --num-prompts 4
      --backend openai-chat --random-input-len 30 --random-output-len 5 --num-warmups 2 --profile
      --append-result --result-filename all.json --metadata tp=2 --no-preflight --workers 1`);

    expect(code).toBe(0);
    const chats = (count) => Array(count).fill('/v1/chat/completions');
    const routes = [...chats(2), '/start_profile', ...chats(4), '/stop_profile'];
    expect(server.requests.map(({ url }) => url)).toEqual(routes);
    expect(new Set(server.requests.map((request) => request.text)).size).toBe(7);
    expect(server.requests[0].body).toMatchObject({
      model: 'served',
      messages: [{ role: 'user', content: [{ type: 'text', text: expect.any(String) }] }],
      max_completion_tokens: 5,
    });
    const [earlier, result] = place.read('all.json').split('\n').map(JSON.parse);
    expect(earlier).toEqual({ earlier: true });
    expect(result).toMatchObject({ model_id: 'tok', tp: '2', total_output_tokens: 20 });
  });

  test('does not count a role-only chunk as a token, or an in-stream error as a success', async () => {
    const server = await mockServer(({ index }, response) => {
      const last = index === 0 ? event({ error: { message: 'boom' } }) : token('b');
      return sendStream(response, [delta({ role: 'assistant' }), [80, token('a')], last, DONE]);
    });
    const place = workspace();
    await place.run(`vllm --base-url ${server.url} --model m --backend openai-chat --num-prompts 3
      --max-concurrency 1 --no-preflight --save-result --save-detailed --result-dir out/new`);

    const [name] = place.list('out/new');
    expect(name).toMatch(/^openai-chat-infqps-concurrency1-m-\d{8}-\d{6}\.json$/);
    const result = place.json('out/new', name);
    expect(result).toMatchObject({ completed: 2, failed: 1, output_lens: [0, 2, 2] });
    expect(result.errors[0]).toContain('boom');
    expect(result.median_ttft_ms).toBeGreaterThanOrEqual(80);
  });

  test('refuses a result file that cannot be written before it sends anything', async () => {
    const server = await openAiServer(['m']);
    const place = workspace();
    place.write('taken', '');
    const run = await place.run(
      `vllm --base-url ${server.url} --model m --save-result --result-dir taken`,
    );
    expect(run.code).toBe(2);
    expect(run.stderr).toContain('taken is not a folder');
    expect(server.connections).toBe(0);
  });
});
