import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { isolateCaches, jsonl, play, prepare, save, words } from './harness.js';
import { csv, SAMPLES } from './samples.js';

isolateCaches();

async function replay(content, options = {}, settings = {}) {
  const played = await play({ dataset: save('trace', content), ...options }, 99, settings);
  const rows = played.turns.map((it) => [
    it.startUs / 1000,
    words(it.prompt).length,
    it.outputTokens,
  ]);
  return { ...played, rows, times: rows.map(([ms]) => ms) };
}

const timed = (column, times, delimiter) =>
  csv([[column, 'input_tokens', 'output_tokens'], ...times.map((time) => [time, 5, 5])], delimiter);

test('equal hash ids give equal text, and the saving is predicted', async () => {
  const { rows, turns, plan, notes } = await replay(SAMPLES['mooncake.jsonl']);
  const [first, second, third] = turns.map((turn) => words(turn.prompt));

  expect(rows).toEqual([
    [0, 1100, 5],
    [1500, 600, 6],
    [2250, 1030, 7],
  ]);
  expect(second.slice(0, 512)).toEqual(first.slice(0, 512));
  expect(second.slice(512, 520)).not.toEqual(first.slice(512, 520));
  expect(third).toEqual(first.slice(0, 1030));
  expect(plan.workload.predictedCachedShare).toBeCloseTo((512 + 1030) / 2730, 6);
  expect(notes[0]).toContain('milliseconds (as in Mooncake)');
});

test('ids stay distinct, however large they are and wherever they are stored', async () => {
  const ids = [2n ** 60n, 2n ** 60n + 1n, -(2n ** 60n), -(2n ** 60n) - 1n, 2n ** 60n];
  const names = ['time_s', 'input_length'];
  const asJson = (field) =>
    ids.map((id, at) => `{"time_s":${at},"input_length":20,${field(id)}}\n`);
  const columnData = [
    { name: 'time_s', data: [0, 1, 2, 3, 4] },
    { name: 'input_length', data: ids.map(() => 20) },
    { name: 'session_id', data: ids },
  ];
  // The first two have the same CRC-32.
  const texts = ['plumless', 'buckeroo', 'c', 'd', 'plumless'];
  const files = [
    asJson((id) => `"hash_ids":[${id}]`).join(''),
    asJson((id) => `"session_id":${id}`).join(''),
    csv([[...names, 'hash_ids'], ...ids.map((id, at) => [at, 20, `[${id}]`])]),
    csv([[...names, 'session_id'], ...texts.map((id, at) => [at, 20, id])]),
    Buffer.from(parquetWriteBuffer({ columnData })),
  ];
  for (const file of files) {
    const prompts = (await replay(file)).turns.map((turn) => turn.prompt);
    expect(prompts.map((prompt) => prompts.indexOf(prompt))).toEqual([0, 1, 2, 3, 0]);
  }

  const rounded = csv([
    [...names, 'session_id'],
    [0, 20, '1.15292E+18'],
  ]);
  await expect(replay(rounded)).rejects.toThrow(/line 2.*has lost digits/);
});

test('times of rows that are no trace are named, and replayed on request', async () => {
  const content = jsonl([0, 1.5].map((at) => ({ timestamp: 1.7e9 + at, body: { prompt: 'a' } })));
  const { plan, findings } = await prepare({ dataset: save('log', content) });
  expect(plan.workload.timed).toBe(false);
  expect(findings[0].message).toContain('"timestamp" in 2 rows: not replayed (--trace-speed 1');

  const replayed = await replay(content, { traceSpeed: 1 });
  expect(replayed).toMatchObject({ times: [0, 1500], findings: [] });
});

test('a wrong block size is refused with the likely one', async () => {
  const content = jsonl([
    { timestamp: 0, input_length: 40, output_length: 1, hash_ids: [1, 2, 3] },
  ]);
  await expect(replay(content)).rejects.toThrow('--trace-block-tokens 16');
  expect((await replay(content, { traceBlockTokens: 16 })).rows).toEqual([[0, 40, 1]]);
});

test('reads Azure and BurstGPT, whose failed requests are counted', async () => {
  expect((await replay(SAMPLES['azure.csv'])).rows).toEqual([
    [0, 1374, 44],
    [750, 2000, 109],
    [3500, 879, 55],
  ]);
  const { rows, findings } = await replay(`${SAMPLES['burstgpt.csv']}200,GPT-4,9,0,9,API log\n`);
  expect(rows).toEqual([
    [0, 472, 18],
    [40_500, 1087, 230],
    [113_125, 417, 276],
  ]);
  expect(findings[0].message).toMatch(/1 of 4 rows.*line 5.*failed/);
});

test('an export replays in order of due time, with its models and growing conversations', async () => {
  const row = (due_ms, conversation, model, prompt_tokens) => {
    const counts = { prompt_tokens, input_tokens: 999, output_tokens: null, asked_tokens: 8 };
    return { due_ms, conversation, model, ...counts, text: 'the reply' };
  };
  const content = jsonl([row(30.5, 1, 'a', 20), row(900, 0, 'b', 50), row(0.5, 0, 'b', 20)]);
  const { rows, turns } = await replay(content, {}, { models: ['a', 'b'] });

  expect(rows).toEqual([
    [0, 20, 8],
    [30, 20, 8],
    [899.5, 50, 8],
  ]);
  expect(turns.map((turn) => turn.model)).toEqual(['b', 'a', 'b']);
  expect(turns.map((turn) => turn.prompt.startsWith(turns[0].prompt))).toEqual([true, false, true]);
});

test('speed, window and dropped rows choose what is replayed when', async () => {
  const trace = timed('time_s', [0, 10, 20, 30, 40]);
  expect((await replay(trace, { traceWindow: '5s..40s', traceSpeed: 5 })).times).toEqual([
    1000, 3000, 5000,
  ]);
  await expect(replay(trace, { traceWindow: '1h..' })).rejects.toThrow('It lasts 40.0 s');
  const dropped = await replay(SAMPLES['azure.csv'], { contextLimit: 1500, tooLong: 'drop' });
  expect(dropped.times).toEqual([0, 3500]);
  const { plan } = await prepare({ dataset: save('trace', trace), traceTimes: false });
  expect(plan.workload.timed).toBe(false);
});

test.each([
  ['timestamp_us', [0, 1_500_000]],
  ['Time (ms)', [10, 1510]],
  ['timestamp', [1_700_000_000, 1_700_000_001.5]],
  ['timestamp', [1_700_000_000_000, 1_700_000_001_500]],
  ['timestamp', ['2024-03-04T23:59:59Z', '2024-03-05T01:00:00,5+01:00']],
  ['timestamp', ['12/03/2024 23:59:59', '13/03/2024 00:00:00.5']],
  ['timestamp', ['3/12/24 11:59:59 PM', '3/13/24 12:00:00.5 AM']],
  ['timestamp', ['03/04/2024 10:00:00', '03/04/2024 10:00:01.5']],
  ['timestamp', ['04.03.2024 23:59:59', '05.03.2024 00:00:00,5']],
  ['timestamp', ['Mon, 4 Mar 2024 23:59:59 GMT', 'March 5th, 2024 0:00:00.5']],
  ['time_s', ['999,5', '1.001,0']],
  ['time_s', ['999.5', '1,001']],
])('%s of %j are 1.5 s apart', async (column, times) => {
  expect((await replay(timed(column, times, ';'))).times).toEqual([0, 1500]);
});

test('ambiguous times are refused with a fix', async () => {
  const bare = timed('timestamp', [0, 1500]);
  await expect(replay(bare)).rejects.toThrow('Add --trace-unit');
  expect((await replay(bare, { traceUnit: 'ms' })).times).toEqual([0, 1500]);

  await expect(replay(timed('time', [45246.9999, 45247.0001]))).rejects.toThrow('day numbers');

  const days = timed('time', ['03/04/2024 10:00', '04/04/2024 10:00']);
  await expect(replay(days)).rejects.toThrow(/on line 2 could have the day or the month first/);
  await expect(replay(timed('time_s', [1, '1,500'], ';'))).rejects.toThrow(/line 3.*1\.5 or 1500/);
});
