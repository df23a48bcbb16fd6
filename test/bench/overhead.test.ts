import { describe, expect, test } from 'vitest';
import { figuresOf, startupFiguresOf } from '../../bench/overhead/figures.mjs';
import { LOADS } from '../../bench/overhead/loads.mjs';
import { scheduleTrials } from '../../bench/overhead/schedule.mjs';
import { renderTables } from '../../bench/overhead/tables.mjs';

const USAGE = { startedUs: 0, cpuSeconds: 0.006, peakMemoryMb: 50 };

function truth(key, arrivedMs, openStreams = 1) {
  const writtenAfterUs = [200_000, 260_000, 320_000];
  return {
    key,
    arrivedUs: arrivedMs * 1000,
    kernelStamped: true,
    openStreams,
    promptWords: 8,
    writtenAfterUs,
  };
}

describe('figures', () => {
  const truths = [truth('0-0', 100), truth('0-0', 500), truth('1-0', 600, 2)];

  test('leave out a probe, and do not let early and late errors cancel', () => {
    const rows = [
      { key: '0-0', ttftMs: 203, tpotMs: 61, dueMs: 0, boundMs: 4 },
      { serial: 2, ttftMs: 199, tpotMs: 60, dueMs: 50, boundMs: 0.5 },
    ];

    expect(figuresOf({ rate: 7 }, { rows }, truths, USAGE)).toMatchObject({
      events: 6,
      cpuPerEventUs: 1000,
      ttftErrorMeanMs: 2,
      ttftBiasMs: 1,
      tpotErrorMeanMs: 0.5,
      withinBoundPercent: 50,
      arrivedRps: 10,
      rateErrorPercent: -50,
      peakStreams: 2,
      firstRequestSeconds: 0.5,
      itlP99ErrorMs: null,
      sendLagP99Ms: null,
    });
  });

  test('refuse rows that have no match in the server log', () => {
    const join = (...keys) => figuresOf({}, { rows: keys.map((key) => ({ key })) }, truths, USAGE);

    expect(() => join('9-0')).toThrow('never saw request 9-0');
    expect(() => join('1-0', '1-0')).toThrow('the same request');
    expect(() => join()).toThrow('no request succeeded');
  });

  test('start the load after the last probe', () => {
    expect(startupFiguresOf(truths, USAGE).firstRequestSeconds).toBe(0.5);
  });
});

describe('tables', () => {
  const even = LOADS.find(({ name }) => name === 'even');
  const run = (client, cpuPerEventUs, load = even) => ({
    client,
    load,
    figures: { cpuPerEventUs },
  });

  test('judge medians against the floor and vllm-bench', () => {
    const ours = [20, 30, 18].map((cpu) => run('loadgen', cpu));
    const text = renderTables([...ours, run('floor', 10), run('vllm-bench', 10)]);

    expect(text).toContain('| even | loadgen | 3 | 20 (18 to 30) | 2 |');
    expect(text).toContain("even: CPU per event ÷ vllm-bench's | 2 | 1.25 | **missed** |");
    expect(text).not.toContain('TTFT error ÷');
  });

  test('judge no target on a scaled load, and name a client that failed', () => {
    const small = { ...even, requests: 30 };
    const failed = { client: 'vllm', load: small, failure: 'exited with code 1' };
    const text = renderTables([run('loadgen', 10, small), run('floor', 10, small), failed]);

    expect(text).not.toContain('| met |');
    expect(text).toContain('- vllm, `even`: exited with code 1');
  });
});

test('each repeat starts with another client', () => {
  const options = { clients: ['loadgen', 'floor', 'vllm'], loads: ['even'], scale: 1 };
  const trials = scheduleTrials({ ...options, repeats: 2, pythonRepeats: 1 });

  expect(trials.map(({ client }) => client.name).join(' ')).toBe(
    'loadgen floor vllm floor loadgen',
  );
});
