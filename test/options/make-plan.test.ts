import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requestPath } from '../../src/core/url.js';
import { readConfigFile } from '../../src/options/config-file.js';
import { makePlan } from '../../src/options/make-plan.js';
import { RUN_FLAGS } from '../../src/options/parse.js';
import { readAxes } from '../../src/study/sweep/axes.js';
import { scratch } from '../support/cli.js';

const planOf = async (options) => (await makePlan({ url: 'host', ...options })).plan;

test.each([
  ['host:8000', 'http://host:8000/v1/chat/completions'],
  ['host:443', 'https://host/v1/chat/completions'],
  ['HTTP://[::1]:8000/', 'http://[::1]:8000/v1/chat/completions'],
  ['host/openai', 'http://host/openai/v1/chat/completions'],
  ['host//openai/', 'http://host/openai/v1/chat/completions'],
  ['host/openai/v1/', 'http://host/openai/v1/chat/completions'],
  ['host/openai/v1/chat/completions', 'http://host/openai/v1/chat/completions'],
  [
    'https://u:p@host/d/chat/completions?api-version=1&key=k',
    'https://host/d/chat/completions?api-version=1',
  ],
])('sends %s to %s', async (url, expected) => {
  const [endpoint] = (await planOf({ url })).target.endpoints;
  expect(endpoint.origin + requestPath(endpoint, '/v1/chat/completions')).toBe(expected);
});

test('fills the documented defaults', async () => {
  expect((await planOf({})).load).toMatchObject({
    kind: 'closed',
    maxConcurrency: 1,
    durationMs: 30_000,
    timeoutMs: 600_000,
    drainMs: 600_000,
  });
  expect((await planOf({ rate: '200', requests: '9' })).load).toMatchObject({
    kind: 'open',
    arrival: 'poisson',
    maxConcurrency: null,
    durationMs: null,
  });
  expect((await planOf({ rate: 1, burstiness: 0.5, duration: '1m30s' })).load).toMatchObject({
    arrival: 'gamma',
    durationMs: 90_000,
  });
  expect((await planOf({ url: 'host/v1/completions' })).target.backend).toBe('openai-completions');
  expect((await planOf({})).seed).not.toBe((await planOf({})).seed);
});

test.each([
  [{ rate: 0 }, /--rate needs a number above 0/],
  [{ rate: '1,5' }, /--rate needs/],
  [{ rate: 'inf' }, /closed loop/],
  [{ maxConcurrency: 0 }, /--max-concurrency needs a whole number/],
  [{ requests: 1.5 }, /--requests needs a whole number/],
  [{ duration: '5 parsecs' }, /--duration needs a duration/],
  [{ timeout: '9999h' }, /--timeout needs/],
  [{ arrival: 'poison', rate: 1 }, /Try poisson/],
  [{ burstiness: 0.5 }, /Add --rate/],
  [{ rate: 1, arrival: 'constant', burstiness: 2 }, /not constant/],
  [{ rate: 1, stage: '1s:5' }, /--rate and --stage/],
  [{ stage: ['1s:5', '1s:concurrency=2'] }, /every stage a rate/],
  [{ slo: 'ttft=500ms' }, /Try --slo ttft.p99=500ms/],
  [{ slo: 'tttf.p99=1' }, /Try ttft/],
  [{ slo: 'errors=5' }, /such as 5%/],
  [{ url: 'ftp://host' }, /neither http nor https/],
  [{ url: 'http:/host' }, /not a URL/],
  [{ url: '' }, /check that it is set/],
  [{ url: ['a', 'a/'] }, /given twice/],
  [{ model: 'm=heavy' }, /weight/],
  [{ header: 'Content-Length: 4' }, /cannot be set/],
  [{ extraBody: '[1]' }, /JSON object/],
  [{ caFile: 'missing.pem' }, /missing.pem/],
  [{ requests: '1,000' }, /without commas/],
  [{ requests: '5m' }, /--requests needs a whole number/],
  [{ rate: '5/parsec' }, /--rate needs/],
  [{ sessions: 2, rate: 1 }, /--rate and --sessions each say when/],
  [{ sessions: 2, maxConversations: 1 }, /both limit sessions/],
  [{ userRate: 2 }, /needs the number of users/],
  [{ turns: 2, sessionStart: '75%..25%' }, /lower end first/],
  [{ rate: 1, requests: 1e15, exactRate: true }, /limit of 100,000,000 requests/],
  [{ stage: '1s:1e15' }, /at most 1000000 a second/],
  [{ stage: '30s:1,500' }, /no comma inside a number/],
  [{ shard: '0/99999999999' }, /at most 10000 shards/],
  [{ extraBody: '{"seed": 18446744073709551615}' }, /cannot be kept exactly/],
  [{ extraBody: '{"top_p": 1e999}' }, /cannot be kept exactly/],
  [{ header: { 'x-id': { id: null } } }, /needs quotes/],
  [{ qps: 5 }, /Try rate/],
  [{ maxTokens: 5 }, /Try outputTokens/],
  [{ workloads: [{ name: 'a', isl: 5 }] }, /Try input-tokens/],
])('refuses %j', async (options, words) => {
  await expect(planOf(options)).rejects.toMatchObject({
    name: 'UserError',
    exitCode: 2,
    message: expect.stringMatching(words),
  });
});

test.each([
  { header: 'Bearer CANARY' },
  { header: 'x-key: CANARY\nmore' },
  { apiKey: 'CANARY\nmore' },
  { url: 'http://user:CANARY@bad host/?key=CANARY' },
  { extraBody: '{"api_key": "CANARY"' },
])('keeps the secret out of the error for %j', async (options) => {
  const error = await planOf(options).catch((thrown) => thrown);
  expect([error.name, error.message.includes('CANARY')]).toEqual(['UserError', false]);
});

test('refuses JSON that is nested too deeply or contains itself', async () => {
  const cycle = {};
  cycle.self = cycle;
  for (const value of [cycle, `${'{"a":'.repeat(20_000)}1${'}'.repeat(20_000)}`]) {
    await expect(planOf({ extraBody: value })).rejects.toThrow('100 levels');
    await expect(planOf({ workloads: value })).rejects.toThrow('100 levels');
  }
});

test.each([
  [{ rate: '5/s' }, { rate: 5 }],
  [{ rate: '5 req/sec' }, { rate: 5 }],
  [{ rate: '2k rps' }, { rate: 2000 }],
  [{ conversationRate: '300/min' }, { rate: 5 }],
  [{ rate: '120RPM' }, { rate: 2 }],
  [{ stage: '1m:60..600/min' }, { stages: [{ rate: { from: 1, to: 10 } }] }],
  [{ stage: '1m:0/s..1k' }, { stages: [{ rate: { from: 0, to: 1000 } }] }],
  [
    { requests: '1.1k', maxConcurrency: '2Ki' },
    { requests: 1100, maxConcurrency: 2048 },
  ],
  [
    { requests: '2M', maxConcurrency: '1_600' },
    { requests: 2_000_000, maxConcurrency: 1600 },
  ],
  [
    { duration: '2 minutes 5 sec', timeout: '1d' },
    { durationMs: 125_000, timeoutMs: 86_400_000 },
  ],
])('reads the units of %j', async (options, load) => {
  expect((await planOf(options)).load).toMatchObject(load);
});

test('reads multiples in lengths, and in the lists and ranges of a sweep', async () => {
  const { workload } = await planOf({ inputTokens: '4k', outputTokens: 'uniform:1Ki:2K' });
  expect(workload.parts[0]).toMatchObject({
    input: { mean: 4000 },
    output: { least: 1024, most: 2000 },
  });
  expect(readAxes({ inputTokens: '1k..4k,8Ki', rate: '5/s,600/min' }, 'model=4k,8k').axes).toEqual([
    { key: 'model', values: ['4k', '8k'] },
    { key: 'inputTokens', values: [1000, 2000, 4000, 8192] },
    { key: 'rate', values: [5, 10] },
  ]);
});

async function notesOf(options) {
  const notes = [];
  await makePlan({ url: 'host', ...options }, {}, { note: (text) => notes.push(text) });
  return notes;
}

test.each([
  [{ insecure: true }, '--insecure has no effect without an https://'],
  [{ backend: 'tgi', bodyStyle: 'vllm' }, '--body-style has no effect'],
  [{ stage: '1s:concurrency=9', maxConcurrency: 2 }, '--max-concurrency has no effect'],
  [{ stage: '10s:5', duration: '1m' }, '--duration is 60.0 s, and 1 stage would take 10.0 s'],
  [{ modelChoice: 'zipf' }, '--model-choice has no effect'],
  [{ prefixTokens: 0, prefixCount: 4 }, '--prefix-count has no effect'],
  [{ maxPause: '1s' }, '--max-pause has no effect'],
  [{ multiTurn: false, turns: 4 }, '--turns has no effect'],
  [{ turns: 1, thinkTime: '2s' }, '--think-time has no effect'],
  [{ workloads: [{ name: 'a' }], thinkTime: '2s' }, '--think-time has no effect'],
  [{ traceTimes: false }, '--no-trace-times has no effect'],
  [{ header: ['A: 1', 'a: 2'] }, '--header gives a more than once'],
  [{ url: 'u:p@host', header: 'Authorization: x' }, 'wins over the user and password'],
])('notes that %j is not used as given', async (options, words) => {
  expect(await notesOf(options)).toEqual([expect.stringContaining(words)]);
});

test('notes nothing about settings that are used', async () => {
  const options = {
    url: 'https://host',
    insecure: true,
    turns: 2,
    thinkTime: 1,
    stage: '5s:5',
    maxConcurrency: 2,
  };
  expect(
    await notesOf({ ...options, outputTokens: '1k', extraBody: { max_tokens: 1000 } }),
  ).toEqual([]);
});

async function config(text) {
  const path = join(scratch(), 'run.yaml');
  writeFileSync(path, text);
  return readConfigFile(path, RUN_FLAGS);
}

test('reads a config file under any spelling of the flags', async () => {
  const text =
    'format: 1\nmax_concurrency: 4\n--Rate: 2\ninputTokens: 9\nno-stream: yes\nignore-eos: false\n';
  expect(await config(text)).toEqual({
    maxConcurrency: 4,
    rate: 2,
    inputTokens: 9,
    stream: false,
    ignoreEos: false,
  });
});

test("keeps a config's text as typed, and its amounts and JSON as numbers", async () => {
  const text = `
    model: [3.10, 007]
    api-key: 123456789012345678901234567890
    out: 1e3
    header: {x-version: 2.0, x-debug: True}
    rate: 2.50
    extra-body: {top_p: 0.90}
    workloads: [{name: 1.10, weight: 1.50, dataset-column: 01}]`;
  expect(await config(text)).toEqual({
    model: ['3.10', '007'],
    apiKey: '123456789012345678901234567890',
    out: '1e3',
    header: { 'x-version': '2.0', 'x-debug': 'True' },
    rate: 2.5,
    extraBody: { top_p: 0.9 },
    workloads: [{ name: '1.10', weight: 1.5, 'dataset-column': '01' }],
  });
});

test.each([
  ['concurrency: 4', /Try max-concurrency/],
  ['max-concurency: 4', /Try max-concurrency/],
  ['rate: 1\nRate: 2', /set twice/],
  ['rate:', /has no value/],
  ['format: 2', /format 2/],
  ['rate:5', /space after the colon/],
])('refuses the config %j', (text, words) => expect(config(text)).rejects.toThrow(words));
