import fc from 'fast-check';
import { expect, test } from 'vitest';
import { joinSecrets, secretsFrom, splitSecrets } from '../../src/cluster/credentials.js';
import { mergeJson } from '../../src/core/json.js';
import { redactor, redactorOf, replyRedactor, revealed } from '../../src/core/secrets.js';
import { separateBody } from '../../src/core/withhold.js';
import { makePlan } from '../../src/options/make-plan.js';
import { readTarget } from '../../src/options/target.js';
import { runIdentity, upgradeIdentity } from '../../src/study/identity.js';
import { scriptOf, secretsIn } from '../../src/study/tune/servers/program.js';

const HIDDEN = {
  url: ['h/v1?jwt=CANARY1&code=CANARY2&api-version=2024-10-21', 'h/v1?code=CANARY3&jwt=CANARY1'],
  serverMetrics: ['/metrics?who=CANARY4'],
  extraBody: {
    client_secret: 'CANARY5',
    login: 'CANARY6"\\',
    provider: { aws_secret_access_key: 'CANARY7', region: 'eu-west-1' },
    tools: [{ type: 'mcp', headers: { Authorization: 'CANARY8' } }],
    text: 'https://u:CANARY9@h',
  },
};

test('keeps ordinary settings readable', () => {
  const extraBody = {
    temperature: 0.7,
    reasoning_effort: 'high',
    stop: ['END'],
    stop_token: '</s>',
    prompt_cache_key: 'team',
    chat_template_kwargs: { enable_thinking: false },
    guided_json: { properties: { password: { pattern: '^a' } } },
  };
  const { target, secrets } = readTarget({ url: 'h?api-version=2024-10-21&replica=2', extraBody });
  expect(target).toMatchObject({
    extraBody,
    endpoints: [{ query: 'api-version=2024-10-21&replica=2' }],
  });
  expect(secrets).toMatchObject({ query: '', body: {} });
});

test('stores no unfamiliar text, and pods get all of it back', async () => {
  const { plan } = await makePlan(HIDDEN);
  const { publicOptions, env } = splitSecrets(HIDDEN);
  expect(JSON.stringify([plan, publicOptions, runIdentity(HIDDEN)])).not.toContain('CANARY');
  expect(readTarget(joinSecrets(publicOptions, secretsFrom(env)))).toEqual(readTarget(HIDDEN));
  await expect(makePlan(publicOptions)).rejects.toThrow('marker');
});

test('any body is whole again once its parts are joined', () => {
  const name = fc.constantFrom('token', 'type', 'x', 'schema', 'api_key', 'y');
  const { body } = fc.letrec((tie) => ({
    body: fc.dictionary(name, tie('value'), { noNullPrototype: true, maxKeys: 3 }),
    value: fc.oneof({ maxDepth: 3 }, fc.jsonValue({ maxDepth: 1 }), fc.string(), tie('body')),
  }));
  const property = fc.property(body, (given) => {
    const { open, keys, withheld } = separateBody(given);
    expect(mergeJson(revealed(open, { withheld }), keys)).toEqual(given);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a study may change a key but no withheld setting, and an older study still matches', () => {
  const identity = (extraBody) => runIdentity({ url: 'h/?zone=east', extraBody });
  expect(identity({ hf_token: 'one' })).toEqual(identity({ hf_token: 'two' }));
  expect(identity({ route: 'one' })).not.toEqual(identity({ route: 'two' }));

  const stored = { url: 'http://h?zone=east', 'extra-body': { route: 'one', hf_token: 'x' } };
  expect(upgradeIdentity(stored)).toEqual(identity({ route: 'one' }));
  expect(upgradeIdentity(identity({ route: 'one' }))).toEqual(identity({ route: 'one' }));
});

test('removes a secret however the server escapes it', () => {
  const inJson = (text) => JSON.stringify(text).slice(1, -1);
  const asCodes = (text) =>
    text.replace(/[^a-z\d]/gi, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const escapes = [
    String,
    inJson,
    (text) => inJson(inJson(text)),
    (text) => inJson(text).replaceAll('/', '\\/'),
    asCodes,
    encodeURIComponent,
    (text) => text.replaceAll('&', '&amp;').replaceAll('"', '&#34;'),
  ];
  const middle = fc.string({ unit: fc.constantFrom(...'a7/+"\\&<é🙂 '), maxLength: 12 });
  const property = fc.property(middle, fc.constantFrom(...escapes), (text, write) => {
    const secret = `Q${text}ZZZ`;
    expect(redactorOf([secret])(`saw "${write(secret)}".`)).toBe('saw "[redacted]".');
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('removes one cookie and a short header value from errors, and spares words of a reply', () => {
  const header = [
    'Cookie: a=first1; sid=second2',
    'X-Team: red',
    'X-Debug: true',
    'X-To: o/llama-3-8b',
  ];
  const { secrets } = readTarget({ url: 'h', header });
  expect(redactor(secrets)('second2 of red is expired: true')).toBe(
    '[redacted] of [redacted] is expired: true',
  );
  expect(replyRedactor(secrets, undefined, ['o/llama-3-8b'])('red o/llama-3-8b first1')).toBe(
    'red o/llama-3-8b [redacted]',
  );
});

test("a tune file's secrets reach neither its script nor its log", () => {
  const env = {
    HTTPS_PROXY: 'http://me:CANARY1@proxy:3128',
    LICENCE: 'CANARY2',
    VLLM_ATTENTION_BACKEND: 'FLASHINFER',
    BATCH: '{batch}',
  };
  const start = [
    ...[
      'serve',
      '--max-num-seqs',
      '{batch}',
      '--cache',
      'redis://:CANARY3@r',
      '--api-key',
      'CANARY4',
    ],
    ...[
      '--set',
      'a=b,env.HF_TOKEN=CANARY5',
      '-H',
      'Authorization: Bearer CANARY6',
      '-u',
      'me:CANARY7',
    ],
  ];
  const server = { env, folder: '/' };
  const script = scriptOf(server, [start], { batch: 64 });
  expect(script).not.toContain('CANARY');
  expect(script).toMatch(/BACKEND=FLASHINFER\nexport BATCH=64\nserve --max-num-seqs 64 --cache/);

  const log = [1, 2, 3, 4, 5, 6, 7].map((number) => `CANARY${number}`).join(' ');
  expect(redactorOf(secretsIn(server, [start]))(log)).not.toContain('CANARY');
});
