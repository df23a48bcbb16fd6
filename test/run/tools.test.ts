import { expect, test } from 'vitest';
import { exportedRows, runJson } from '../support/cli.js';
import { DONE, delta, mockServer, sendStream, token } from '../support/mock-server.js';
import { jsonl, save } from '../workload/harness.js';

const conversations = [
  { from: 'human', value: 'Weather?' },
  { from: 'function_call', value: '{"name": "weather", "arguments": {"city": "Oslo"}}' },
  { from: 'observation', value: 'rain' },
  { from: 'gpt', value: 'It rains.' },
  { from: 'human', value: 'Thanks' },
];
const row = { system: 'Be brief.', tools: '[{"name": "weather"}]', conversations };
const flags = () => ['--dataset', save('a.jsonl', jsonl([row])), '--multi-turn', '--requests', 3];
const codes = ({ verdict }) => verdict.findings.map(({ code }) => code);

test('a live call is answered by the recorded result, and the answer is timed after reasoning', async () => {
  const call = { name: 'weather', arguments: '{"city":"Rome"}' };
  const answers = [[delta({ tool_calls: [{ function: call }] })], [token('Wet.')], []];
  const server = await mockServer(({ index }, response) =>
    sendStream(response, [delta({ reasoning: 'Hm' }), [40, ''], ...answers[index], DONE]),
  );
  const { summary, folder } = await runJson([
    ...['--url', server.url, '--no-preflight', '--model', 'm', ...flags()],
    ...['--prefix-tokens', 2, '--slo', 'ttfa.max=1m', '--goodput', 'ttfa=1m'],
  ]);

  const { tools, messages } = server.requests[2].body;
  expect(tools).toEqual([{ type: 'function', function: { name: 'weather' } }]);
  expect(messages).toEqual([
    { role: 'system', content: expect.stringMatching(/^\w+ \w+\nBe brief\.$/) },
    { role: 'user', content: 'Weather?' },
    {
      role: 'assistant',
      content: null,
      tool_calls: [{ id: 'call00001', type: 'function', function: call }],
    },
    { role: 'tool', tool_call_id: 'call00001', content: 'rain' },
    { role: 'assistant', content: 'Wet.' },
    { role: 'user', content: 'Thanks' },
  ]);
  expect(codes(summary)).not.toContain('tools-as-text');

  expect(summary.latency_ms).toMatchObject({ ttft: { count: 3 }, ttfa: { count: 2 } });
  expect(summary.latency_ms.ttfa.min).toBeGreaterThan(39);
  expect(summary.slo[0]).toMatchObject({
    metric: 'ttfa_from_due.max',
    reason: 'Infinite: 1 of 3 requests gave no answer',
  });
  expect(summary.goodput).toMatchObject({ limits_ms: { ttfa_from_due: 60_000 }, good: 2 });
  const [first, , third] = await exportedRows(folder);
  expect([first.ttfa_ms, third.ttfa_ms]).toEqual([first.e2e_ms, null]);
});

test('a back end without tools says so before the run, and sends them as text', async () => {
  const server = await mockServer((_, response) => sendStream(response, [token('a'), DONE]));
  const { summary, stderr } = await runJson([
    ...['--url', `${server.url}/v1/completions`, '--no-preflight', '--model', 'm', ...flags()],
  ]);

  expect(stderr).toContain('cannot carry tools');
  expect(codes(summary)).toContain('tools-as-text');
  expect(server.requests[1].body.prompt).toBe(
    '[{"name":"weather"}]\nBe brief.\nWeather?\n{"name": "weather", "arguments": {"city":"Oslo"}}\nrain',
  );
});
