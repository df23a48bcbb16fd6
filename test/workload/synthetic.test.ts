import { expect, test } from 'vitest';
import { loadBackend } from '../../src/backends/load.js';
import { makePlan } from '../../src/options/make-plan.js';
import { probePrompt } from '../../src/preflight/probes/probe-turn.js';
import { openWorkload } from '../../src/workload/open.js';
import { DirectBuilder } from '../../workers/request-builder.js';
import { isolateCaches, play, prepare, turnsOf, words } from './harness.js';

isolateCaches();

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const deviation = (numbers) => Math.sqrt(mean(numbers.map((it) => it ** 2)) - mean(numbers) ** 2);
const countsOf = (names) => {
  const counts = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
};

test('a prompt has one word a token, or as many as the server counted', async () => {
  for (const inputTokens of [1, 12, 13, 512, 7000]) {
    const { turns } = await play({ inputTokens }, 1);
    expect(words(turns[0].prompt)).toHaveLength(inputTokens);
    expect(turns[0].messages).toEqual([{ role: 'user', content: turns[0].prompt.trim() }]);
  }
  const { turns } = await play({ inputTokens: 500 }, 1, { server: { tokensPerWord: 1.25 } });
  expect(words(turns[0].prompt)).toHaveLength(400);
  expect(words(probePrompt(40, 1))).toHaveLength(40);
});

test('no two prompts share a prefix, across seeds and the warm-up', async () => {
  const heads = new Set();
  for (const seed of [0, 1, 2 ** 32]) {
    const { plan } = await prepare({ inputTokens: 20 }, { seed });
    for (const turn of await turnsOf(plan, 6000, -2000)) {
      heads.add(words(turn.prompt).slice(0, 8).join(' '));
    }
  }
  expect(heads.size).toBe(18_000);
});

test.each([
  ['uniform:100:300', 200, 58],
  ['normal:200:30', 200, 30],
  ['lognormal:200:100', 200, 100],
  ['exponential:200', 200, 200],
])('%s has its mean and deviation', async (form, wantedMean, wantedDeviation) => {
  const { turns } = await play({ inputTokens: form, outputTokens: form }, 4000);
  for (const lengths of [turns.map((it) => it.inputTokens), turns.map((it) => it.outputTokens)]) {
    expect(mean(lengths) / wantedMean).toBeCloseTo(1, 1);
    expect(deviation(lengths) / wantedDeviation).toBeCloseTo(1, 1);
    expect(Math.min(...lengths)).toBeGreaterThanOrEqual(1);
  }
});

test('a uniform range holds both its ends', async () => {
  const { turns } = await play({ outputTokens: 'uniform:3:5' }, 100);
  expect(Object.keys(countsOf(turns.map((turn) => turn.outputTokens)))).toEqual(['3', '4', '5']);
});

test('prefixes come from a pool, in their share, and the saving is predicted', async () => {
  const options = { inputTokens: 50, prefixTokens: 150, prefixCount: 4, prefixShare: '50%' };
  const { turns, plan } = await play(options, 1000, { requests: 1000 });
  const prefixed = turns.filter((turn) => words(turn.prompt).length === 200);
  const prefixes = new Set(prefixed.map((turn) => words(turn.prompt).slice(0, 150).join(' ')));

  expect(prefixed.length / 1000).toBeCloseTo(0.5, 1);
  expect(prefixes.size).toBe(4);
  const share = ((prefixed.length - 4) * 150) / (prefixed.length * 150 + 50_000);
  expect(plan.workload.predictedCachedShare).toBeCloseTo(share, 6);
});

test('prefixes are used equally often, in order or shuffled, or by rank', async () => {
  /** Each conversation's prefix, numbered by its first use. */
  const prefixesOf = async (prefixChoice, requests) => {
    const options = { inputTokens: 2, prefixTokens: 8, prefixCount: 3, prefixChoice };
    const { turns } = await play(options, requests, { requests });
    const texts = turns.map((turn) => words(turn.prompt).slice(0, 8).join(' '));
    const distinct = [...new Set(texts)];
    return texts.map((text) => distinct.indexOf(text)).join('');
  };
  const uses = (order) =>
    ['0', '1', '2'].map((it) => order.split(it).length - 1).sort((a, b) => b - a);

  expect(await prefixesOf('ordered:2', 8)).toBe('00112200');
  const shuffled = await prefixesOf('shuffled:20', 60);
  expect(uses(shuffled)).toEqual([20, 20, 20]);
  expect(shuffled).not.toMatch(/0{20}/);
  const shares = uses(await prefixesOf('zipf:2', 2000)).map((count) => count / 2000);
  expect(shares).toEqual([36, 9, 4].map((weight) => expect.closeTo(weight / 49, 1)));
  await expect(prefixesOf('even', 1)).rejects.toThrow('--prefix-choice');
});

test('a pool repeats in turn, and says so', async () => {
  const { turns, findings, plan } = await play({ promptPool: 3 }, 7, { requests: 100 });
  expect(new Set(turns.map((turn) => turn.prompt)).size).toBe(3);
  expect(turns[6].prompt).toBe(turns[0].prompt);
  expect(findings).toEqual([
    { code: 'prompts-reused', message: expect.stringMatching(/3 unique prompts.*100 requests/) },
  ]);
  expect(plan.workload).toMatchObject({ reusedAfter: 3, predictedCachedShare: 0.97 });
});

test('each turn holds the history, with live or scripted replies', async () => {
  const options = { turns: 3, inputTokens: 5, outputTokens: 4, sessionHeader: 'X-Session' };
  const { turns } = await play({ ...options, thinkTime: 'uniform:1s:2s' }, 2);
  const [first, second, third, other] = turns;

  expect(third.messages.map((message) => message.content)).toEqual([
    first.prompt,
    'reply 0 0',
    second.messages[2].content,
    'reply 0 1',
    expect.any(String),
  ]);
  expect(third.prompt.startsWith(second.prompt)).toBe(true);
  expect(third.headers).toEqual(first.headers);
  expect(other.headers['x-session']).not.toBe(first.headers['x-session']);
  expect(turns.every((turn) => turn.thinkUs >= 1e6 && turn.thinkUs <= 2e6)).toBe(true);

  const scripted = (await play({ ...options, history: 'scripted' }, 1)).turns[2];
  expect(scripted.messages.map((message) => words(message.content).length)).toEqual([
    5, 4, 5, 4, 5,
  ]);
  expect(scripted.inputTokens).toBe(23);
});

test('models are chosen round-robin, by weight, at random or by Zipf, and a conversation keeps its own', async () => {
  const shares = async (modelChoice, models) => {
    const { turns } = await play({ modelChoice, inputTokens: 1 }, 3300, { models });
    return Object.entries(countsOf(turns.map((turn) => turn.model)))
      .sort()
      .map(([, count]) => Math.round(count / 300));
  };
  const weighted = [8, 2, 1].map((weight, at) => ({ name: 'abc'[at], weight }));
  expect(await shares('round-robin', weighted)).toEqual([8, 2, 1]);
  expect(await shares('random', weighted)).toEqual([8, 2, 1]);
  expect(await shares('zipf', ['a', 'b', 'c'])).toEqual([6, 3, 2]);
  await expect(shares('zipf', weighted)).rejects.toThrow('has weights too');

  const { turns } = await play({ turns: 2 }, 3, { models: ['a', 'b'] });
  expect(turns.map((turn) => turn.model).join('')).toBe('aabbaa');
});

test('a mix holds its shares without correlating with the sharding', async () => {
  const workloads = [
    { name: 'short', 'input-tokens': 3 },
    { name: 'long', input_tokens: 9, outputTokens: 2 },
  ];
  const { turns } = await play({ workloads, outputTokens: 7 }, 400);
  const shapes = turns.map((it) => `${it.workload} ${it.inputTokens} ${it.outputTokens}`);
  expect(countsOf(shapes)).toEqual({ 'short 3 7': 200, 'long 9 2': 200 });
  expect(countsOf(shapes.filter((_, at) => at % 2 === 0))['short 3 7']).toBeGreaterThan(70);
  expect(countsOf(shapes.filter((_, at) => at % 2 === 1))['short 3 7']).toBeGreaterThan(70);
});

test('prompts that cannot fit are refused, dropped, cut or sent, and always reported', async () => {
  const settings = { requests: 200, server: { contextLimit: 110, templateTokens: 4 } };
  const options = { inputTokens: 'uniform:1:200', outputTokens: 6 };
  const lengths = async (tooLong) => {
    const { turns, findings } = await play({ ...options, tooLong }, 200, settings);
    expect(findings).toMatchObject([{ code: 'prompts-too-long' }]);
    return turns.map((turn) => words(turn.prompt).length);
  };

  const sent = await lengths('send');
  const over = sent.filter((length) => length > 100).length;
  await expect(prepare(options, settings)).rejects.toThrow(`${over} of 200 prompts cannot fit`);
  expect(await lengths('cut')).toEqual(sent.map((length) => Math.min(length, 100)));
  expect(Math.max(...(await lengths('drop')))).toBeLessThanOrEqual(100);

  const hopeless = { inputTokens: 1000, outputTokens: 10_000, contextLimit: 8000 };
  await expect(prepare(hopeless)).rejects.toThrow('context of 8,000');
  await expect(prepare({ ...hopeless, tooLong: 'cut' })).rejects.toThrow('leaves none');
});

test('a long conversation ends early when dropped, and loses its oldest turns when cut', async () => {
  const options = { turns: 4, inputTokens: 20, outputTokens: 10, contextLimit: 70 };
  expect((await play({ ...options, tooLong: 'drop' }, 1)).turns).toHaveLength(2);
  const { turns } = await play({ ...options, tooLong: 'cut' }, 1);
  expect(turns.map((turn) => turn.messages.length)).toEqual([1, 3, 3, 3]);
  expect(turns[3].messages[1].content).toBe('reply 0 2');
});

test.each([
  [{ inputTokens: 0 }, '--input-tokens needs a whole number'],
  [{ inputTokens: 'normal:5' }, 'normal:MEAN:DEVIATION'],
  [{ outputTokens: 'uniform:9:3' }, 'the least first'],
  [{ outputTokens: 'normol:9:3' }, 'Try normal'],
  [{ prefixCount: 3 }, 'no effect without --prefix-tokens'],
  [{ traceSpeed: 2 }, 'no effect without --dataset'],
  [{ thinkTime: '2s' }, 'no effect without --multi-turn'],
  [{ sessionHeader: 'x-id: CANARY' }, /^(?!.*canary).*header name alone/i],
  [{ tokenizer: 'demo:4b' }, 'neither a path nor a hub id'],
  [{ workloads: [] }, 'must be a list'],
  [{ workloads: [{ name: 'a' }, { name: 'a' }] }, 'Two workloads are named'],
  [{ workloads: [{ name: 'a', trns: 2 }] }, 'Try turns'],
  [{ workloads: [{ name: 'a', weight: 0 }] }, 'Workload "a": weight needs'],
  [{ workloads: [{ name: 'a', turns: null }] }, 'has no value'],
])('refuses %j', async (options, words) => {
  await expect(makePlan(options)).rejects.toThrow(words);
});

test.each(['openai-chat', 'openai-completions', 'openai-responses', 'anthropic', 'ollama'])(
  'text that is written after serializing gives the same %s body',
  async (backend) => {
    const options = { url: 'host', model: 'm', backend, turns: 3, inputTokens: 'uniform:1:300' };
    const { plan, secrets } = await makePlan({ ...options, prefixTokens: 100, seed: 2 });
    const encoder = await loadBackend(plan.target, secrets);
    const bodies = async (defersText) => {
      const workload = await openWorkload(plan, defersText);
      const builder = new DirectBuilder({ plan, secrets }, encoder, workload);
      const replies = [{ role: 'assistant', content: 'a "naïve"\n🙂' }];
      return [0, 1, 2].map((turn) => builder.build(0, turn, replies).request.body.toString());
    };

    expect(await bodies(true)).toEqual(await bodies(false));
  },
);
