import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requestPath } from '../../src/core/url.js';
import { readConfigFile } from '../../src/options/config-file.js';
import { makePlan } from '../../src/options/make-plan.js';
import { RUN_FLAGS } from '../../src/options/parse.js';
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

test.each([
  ['max-concurency: 4', /Try max-concurrency/],
  ['rate: 1\nRate: 2', /set twice/],
  ['rate:', /has no value/],
  ['format: 2', /format 2/],
  ['rate:5', /space after the colon/],
])('refuses the config %j', (text, words) => expect(config(text)).rejects.toThrow(words));
