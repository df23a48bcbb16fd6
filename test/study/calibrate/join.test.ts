import { expect, test } from 'vitest';
import { joinRequests } from '../../../src/study/calibrate/trial.js';

const WINDOW = { fromUs: 100_000, toUs: 1_100_000 };
const OTHER_CLOCK_US = 7e12;

/** The simulator takes 50 ms to the first token and 150 ms to the last. */
function request(conversation, sentUs, { inUs = 100, outUs = 100, outcome = 'succeeded' } = {}) {
  const arrivalUs = sentUs + inUs;
  return {
    record: {
      ...{ conversation, turn: 0, outcome, failure: null, events: 10, outputTokens: 10 },
      ...{ dueUs: sentUs - 300, clearedUs: sentUs - 300, connectUs: 0, sentUs },
      firstUs: arrivalUs + 50_000 + outUs,
      lastUs: arrivalUs + 150_000 + outUs,
      firstWaitUs: 2 * outUs,
    },
    row: {
      id: `${conversation}-0`,
      arrival_us: OTHER_CLOCK_US + arrivalUs,
      first_token_us: OTHER_CLOCK_US + arrivalUs + 50_000,
      last_token_us: OTHER_CLOCK_US + arrivalUs + 150_000,
    },
  };
}

function figuresOf(requests, moreRows = []) {
  const rows = [...requests.map(({ row }) => row).reverse(), ...moreRows];
  return joinRequests(
    requests.map(({ record }) => record),
    rows,
    WINDOW,
  ).figures;
}

test('finds the error of each request across two clocks, and which side waited', () => {
  const figures = figuresOf([
    request(0, 200_000),
    request(1, 300_000, { outUs: 900 }),
    request(2, 400_000, { inUs: 1700 }),
  ]);

  expect(figures).toMatchObject({
    events_per_s: 30,
    ttft_error_ms: { count: 3, min: 0.2, mean: 1, max: 1.8 },
    e2e_error_ms: { count: 3, mean: 1 },
    ttft_error_bound_ms: { max: 1.8 },
    simulator_wait_ms: { p50: 0, max: 1.6 },
    send_lag_ms: { mean: 0.3 },
  });
});

test('counts only what was read in the window, and no last token of a cancelled stream', () => {
  const cancelled = request(1, 500_000, { outcome: 'cancelled' });
  const figures = figuresOf([request(0, -200), cancelled]);

  expect(figures.ttft_error_ms.count).toBe(1);
  expect(figures.e2e_error_ms.count).toBe(1);
  expect(figures.events_per_s).toBe(15);
});

test('matches nothing to an id that the simulator saw twice', () => {
  const only = request(0, 200_000);
  expect(figuresOf([only], [only.row]).ttft_error_ms).toBeNull();
});
