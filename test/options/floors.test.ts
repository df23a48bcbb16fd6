import { expect, test } from 'vitest';
import { makePlan } from '../../src/options/make-plan.js';
import { suspiciousLimits } from '../../src/options/suspicious-limits.js';

test.each([
  ['requests_per_s>=20', 'requests_per_s', 20],
  ['requests_per_s = 600/min', 'requests_per_s', 10],
  ['Throughput>2k', 'output_tokens_per_s', 2000],
  ['goodput>=99.5%', 'goodput', 0.995],
  ['goodput>=0.9', 'goodput', 0.9],
  ['goodput>=15', 'goodput_rps', 15],
  ['goodput>=0.5/s', 'goodput_rps', 0.5],
])('reads %s as a minimum', async (slo, metric, limit) => {
  const { plan } = await makePlan({ url: 'h', slo, goodput: 'ttft=1s' });

  expect(plan).toMatchObject({ slos: [], floors: [{ metric, limit }] });
  expect(suspiciousLimits({ slo })).toEqual([]);
});

test.each([
  // What is left when a shell takes the `>` for a redirection.
  ['output_tokens_per_s', 'with the quotes'],
  ['requests_per_s<=5', 'a minimum for requests_per_s'],
  ['requests_per_s>=0', 'above 0'],
  ['requests_per_s>=fast', 'above 0'],
  ['requests_per_s.p99=5', 'a limit such as'],
  ['request_per_s>=5', 'Try requests_per_s'],
  ['ttft.p99>=5s', 'a limit such as'],
  ['goodput>=1', '100% for a share, or 1/s for a rate'],
  ['goodput>=120%', '--slo goodput'],
  ['goodput>=99%', 'such as --goodput ttft=500ms'],
])('refuses %s', async (slo, message) => {
  await expect(makePlan({ url: 'h', slo })).rejects.toThrow(message);
});
