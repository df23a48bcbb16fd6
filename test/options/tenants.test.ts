import { expect, test } from 'vitest';
import { joinSecrets, secretsFrom, splitSecrets } from '../../src/cluster/credentials.js';
import { planHash } from '../../src/options/identity.js';
import { makePlan } from '../../src/options/make-plan.js';
import { shapeOnly } from '../../src/study/calibrate/settings.js';
import { readCapacitySettings } from '../../src/study/capacity/settings.js';
import { runIdentity } from '../../src/study/identity.js';

const withEntry = (entry, run = {}) => ({ url: 'h', workloads: [{ name: 'a', ...entry }], ...run });

test.each([
  [{ rate: 1, weight: 2 }, {}, 'Workload "a": It has both a weight and a load'],
  [{ rate: 1, stage: '1s:2' }, {}, 'Workload "a": --rate and --stage each say'],
  [{ rate: 'fast' }, {}, 'Workload "a": --rate needs'],
  [{ stage: '1s:2,concurrency=3' }, {}, 'all share one cap'],
  [{ rate: 1 }, { rate: 5 }, '--rate would have no effect'],
  [{ rate: 1 }, { sessions: 5 }, '--sessions cannot be combined'],
  [{}, { workloads: [{ name: 'a', rate: 1 }, { name: 'b' }] }, 'Workload "b" has no rate'],
  [{ slo: 'requests_per_s>=1' }, {}, 'judged on the whole run'],
  [{ slo: 'wrong_answers=1%' }, {}, 'judged on the whole run'],
  [{ extraBody: { max_tokens: 5 } }, {}, 'sets the output limit'],
  [{ apiKey: 'k' }, { header: 'Authorization: x' }, 'may replace its api-key'],
  [{ apiKey: '[redacted]' }, {}, 'a value that was not saved'],
  [{ header: 'no colon' }, {}, 'Workload "a": A --header has no colon'],
])('%j with %j is refused', async (entry, run, message) => {
  await expect(makePlan(withEntry(entry, run))).rejects.toThrow(message);
});

test('a capacity search refuses a load or an SLO that it would not honour', async () => {
  for (const entry of [{ rate: 1 }, { slo: 'errors=1%' }]) {
    const settings = readCapacitySettings(withEntry(entry, { slo: 'errors=1%' }), {});
    await expect(settings).rejects.toThrow('workload "a" takes no rate, stage or slo');
  }
});

test("a workload's secrets reach pods only through the environment", async () => {
  const entry = (key) => ({
    'api-key': key,
    header: { 'X-Team': 'private-team' },
    'extra-body': { priority: 1, cache_salt: 'private-salt', auth: { token: 'private-token' } },
  });
  const optionsWith = (key) => ({
    url: 'h',
    seed: 1,
    workloads: JSON.stringify({ a: entry(key) }),
  });
  const options = optionsWith('private-key');
  const here = await makePlan(options);
  const { publicOptions, env } = splitSecrets(options);
  const inPod = await makePlan(joinSecrets(publicOptions, secretsFrom(env)));

  expect(JSON.stringify([here.plan, publicOptions, runIdentity(options)])).not.toContain('private');
  expect(inPod.secrets).toEqual(here.secrets);
  expect(secretsFrom(env).workloads).toEqual(here.secrets.workloads);
  expect(planHash(inPod.plan)).toBe(planHash(here.plan));
  expect(runIdentity(optionsWith('rotated-key'))).toEqual(runIdentity(options));
  await expect(makePlan(joinSecrets(publicOptions, secretsFrom({})))).rejects.toThrow('not saved');
});

test("a calibration keeps a tenant's shape, and nothing that is meant for the real server", () => {
  const notes = [];
  const given = withEntry({ rate: 5, turns: 2, apiKey: 'k', model: 'm', slo: 'errors=0' });

  expect(shapeOnly(given, { note: (text) => notes.push(text) })).toEqual({
    workloads: [{ name: 'a', rate: 5, turns: 2 }],
  });
  expect(notes.join()).toContain('url, model, api-key, slo');
});
