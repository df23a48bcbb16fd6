import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { itemSources, sourceAt } from '../../src/workload/dataset/json-source.js';
import { runJson } from '../support/cli.js';
import { DONE, mockServer, sendJson, sendStream, token, usage } from '../support/mock-server.js';
import { isolateCaches, jsonl, play, save, turnsOf } from './harness.js';

isolateCaches();

const EPOCH = 1_750_000_000;
/** Parsing and printing would change the seed, the 1.0, the escapes, the spaces and the key order. */
const odd = (text, rest = '') =>
  `{ "model":"m", "seed": 9007199254740993,"temperature":1.0, "logit_bias":{"9":1e0,"2":-1},` +
  `"messages":[{"role":"user","content":"${text} \\u00e9 é \\/ \\"}],\\\\"}]${rest} }`;
const user = (content) => [{ role: 'user', content }];
const bodiesOf = (turns) => turns.map((turn) => turn.verbatim.text);

test('cuts any JSON into the source of its parts', () => {
  const values = fc.dictionary(fc.string(), fc.jsonValue());
  const check = (value, indent) => {
    const text = JSON.stringify(value, null, indent);
    const parsed = JSON.parse(text);
    for (const key of Object.keys(parsed))
      expect(JSON.parse(sourceAt(text, key))).toEqual(parsed[key]);
    const list = JSON.stringify(Object.values(parsed), null, indent);
    const sourceOf = itemSources(() => list);
    expect(Object.keys(parsed).map((_, at) => JSON.parse(sourceOf(at)))).toEqual(
      Object.values(parsed),
    );
  };
  fc.assert(fc.property(values, fc.nat(2), check), { seed: 1, numRuns: 200 });
});

describe('--verbatim', () => {
  const [first, second] = [odd('a'), odd('b')];
  const rows = [first, second].map((body, at) => `{"at":${EPOCH + at}, "call": {"body": ${body}}}`);
  const asText = [first, second].map((body, at) => ({ at: EPOCH + at, call: { body } }));
  const cell = (text) => `"${text.replaceAll('"', '""')}"`;
  const csv = `at,call.body\r\n${EPOCH},${cell(first)}\r\n${EPOCH + 1},${cell(second)}\r\n`;

  test.each([
    ['log.jsonl', `\ufeff${rows.join('\r\n')}`],
    ['log.jsonl.gz', gzipSync(rows.toReversed().join('\n'))],
    ['utf16.jsonl', Buffer.from(`\ufeff${rows.join('\n')}`, 'utf16le')],
    ['list.json', `[\n${rows.join(',\n')}\n]`],
    ['wrapped.json', `{"total": 2, "data": [${rows.join(' , ')}]}`],
    ['batches.jsonl', rows.map((row) => `[${row}]\n`).join('')],
    ['text.jsonl', jsonl(asText)],
    ['log.csv', csv],
  ])('keeps the bytes and the times of %s', async (name, content) => {
    const datasetField = ['time=at', 'body=call.body'];
    const { turns } = await play({ dataset: save(name, content), verbatim: true, datasetField }, 9);

    expect(bodiesOf(turns)).toEqual([first, second]);
    expect(turns.map(({ startUs }) => startUs)).toEqual([0, 1e6]);
  });

  test('sends a row that is a body, even one whose prompt is not text', async () => {
    const tokens = '{"prompt": [[1, 2]], "max_tokens": -1}';
    const dataset = save('bodies.jsonl', `${first}\n${tokens}\n`);
    const { plan, turns } = await play({ dataset, verbatim: true, datasetOrder: 'file' }, 2);

    expect(bodiesOf(turns)).toEqual([first, tokens]);
    expect((await turnsOf(plan, 1, -1))[0].verbatim).toBeUndefined();
  });

  test('joins the parts of a body that the log keeps apart', async () => {
    const row =
      '{"group":"m","sent":[ {"role":"user","content":"\\u00e9"} ],"set":{"seed": 9007199254740993}}';
    const datasetField = ['body=set', 'messages=sent', 'model=group'];
    const { turns } = await play(
      { dataset: save('a.jsonl', row), verbatim: true, datasetField },
      1,
    );

    expect(bodiesOf(turns)).toEqual([
      '{"seed": 9007199254740993,"messages":[ {"role":"user","content":"\\u00e9"} ],"model":"m"}',
    ]);
  });

  test('keeps bodies with their steps when a session starts part-way or is reused', async () => {
    const log = [0, 1, 2, 3].map((at) => ({ who: 's', body: odd(`turn ${at}`) }));
    const options = { verbatim: true, datasetField: 'session=who', sessionStart: '50%' };
    const { turns } = await play({ dataset: save('a.jsonl', jsonl(log)), ...options }, 2);

    expect(bodiesOf(turns)).toEqual([2, 3, 2, 3].map((at) => log[at].body));
  });

  test('replays streamed and whole requests by session and tenant', async () => {
    const server = await mockServer(
      ({ body }, response) => {
        if (body.stream)
          return sendStream(response, [token('a'), [60, token('b')], usage(2), DONE]);
        const choices = [{ message: { content: 'ab' }, finish_reason: 'stop' }];
        sendJson(response, 200, { choices, usage: { prompt_tokens: 10, completion_tokens: 2 } });
      },
      { models: ['m'] },
    );
    const streamed = ',"stream":true,"max_tokens":50';
    const log = [
      [0.02, 's1', 'red', odd('second', streamed)],
      [0, 's1', 'red', odd('first', streamed)],
      [0.4, null, '<b>blue', odd('third')],
    ].map(([at, session, team, body]) => ({ meta: { at: EPOCH + at, session, team }, body }));
    const fields = ['time=meta.at', 'session=meta.session', 'tenant=meta.team'];

    const { summary } = await runJson([
      ...['--url', server.url, '--dataset', save('log.jsonl', jsonl(log)), '--verbatim'],
      ...[...fields.flatMap((field) => ['--dataset-field', field]), '--workers', '2'],
    ]);

    const sent = server.requests.filter(({ text }) => text.includes('"seed"'));
    const [one, two, three] = [1, 0, 2].map((at) => sent.find(({ text }) => text === log[at].body));
    expect(sent).toHaveLength(3);
    expect(two.atMs - one.atMs).toBeGreaterThanOrEqual(60);
    expect(three).toBeDefined();
    expect(summary.requests.succeeded).toBe(3);
    expect(summary.latency_ms.ttft.count).toBe(2);
    expect(summary.sessions.completed).toBe(2);
    expect(summary.by_workload.red.requests.succeeded).toBe(2);
    expect(summary.by_workload['<b>blue'].requests.succeeded).toBe(1);
    expect(summary.verdict.findings.map(({ code }) => code)).not.toContain('short-outputs');
  });
});

describe('--dataset-field', () => {
  test('reads nested roles, and names what it leaves out', async () => {
    const row = (at) => ({
      text: 'not the prompt',
      meta: JSON.stringify({ t: at, team: 7 }),
      call: { turns: [{ q: `question ${at}` }], used: 9, top_k: 4 },
    });
    const datasetField = [
      'prompt=call.turns.0.q',
      'output-tokens=call.used',
      'time=meta.t',
      'tenant=meta.team',
    ];
    const dataset = save('log.jsonl', jsonl([row(0), row(250)]));
    const { turns, findings } = await play({ dataset, datasetField, traceUnit: 'ms' }, 9);

    expect(turns).toMatchObject([
      { prompt: 'question 0', outputTokens: 9, startUs: 0, workload: '7' },
      { prompt: 'question 250', outputTokens: 9, startUs: 250_000, workload: '7' },
    ]);
    expect(findings[0].message).toMatch(/"text" in 2 rows, "call.top_k" in 2 rows/);
  });

  test('asks for the logged length in place of the limit of a body', async () => {
    const row = {
      request: { messages: user('hi'), max_completion_tokens: 900, top_p: 0.5 },
      n: 12,
    };
    const options = { dataset: save('a.jsonl', jsonl([row])), datasetField: 'output-tokens=n' };

    expect((await play(options, 1)).turns).toMatchObject([
      { prompt: 'hi', outputTokens: 12, body: { top_p: 0.5 }, verbatim: undefined },
    ]);
  });

  test("makes a chat of a session's prompts", async () => {
    const log = [
      ['a', 'x'],
      ['b', 'other'],
      ['a', 'y'],
    ].map(([chat, prompt]) => ({ chat, prompt }));
    const options = { datasetField: 'session=chat', datasetOrder: 'file' };
    const { turns } = await play({ dataset: save('a.jsonl', jsonl(log)), ...options }, 2);

    expect(turns.map(({ prompt }) => prompt)).toEqual(['x', 'x\nreply 0 0\ny', 'other']);
  });

  test('groups the tenants past the limit', async () => {
    const log = Array.from({ length: 102 }, (_, key) => ({ key, prompt: 'hi' }));
    const options = { datasetField: 'tenant=key', datasetOrder: 'file' };
    const { turns, notes } = await play({ dataset: save('a.jsonl', jsonl(log)), ...options }, 102);

    expect(turns.slice(99).map(({ workload }) => workload)).toEqual(['99', '(others)', '(others)']);
    expect(notes.join()).toContain('after the first 100');
  });

  test.each([
    [{ datasetField: 'body=call.bdy' }, /no "call.bdy" \(perhaps "call.body"\)/],
    [
      { datasetField: ['body=call.body', 'tenant=teem'] },
      /no row with a value in "teem".*perhaps "team"/s,
    ],
    [{ datasetField: ['body=call.body', 'session=call'] }, /neither text nor a number/],
    [{ datasetField: ['body=call.body', 'session=chat'] }, /its session, "chat", is empty/],
    [{ datasetField: 'body=team' }, /not a JSON object/],
    [{ datasetField: 'tennant=team' }, /tenant/],
    [{ datasetField: ['time=a', 'time=b'] }, /time twice/],
    [{ verbatim: true }, /has "response", so it is no body/],
    [{ verbatim: true, outputTokens: 5 }, /--output-tokens cannot apply/],
    [{ verbatim: true, stream: false }, /--no-stream cannot apply/],
    [{ verbatim: true, tooLong: 'cut' }, /--too-long cut cannot apply/],
  ])('refuses %j', async (options, message) => {
    const row = { team: 'red', chat: '', call: { body: { messages: user('hi') } }, response: 'ok' };
    const error = await play({ dataset: save('a.jsonl', jsonl([row])), ...options }, 1).catch(
      (it) => it,
    );

    expect([error.problem, error.evidence, error.fix].join('\n')).toMatch(message);
  });
});
