import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test, vi } from 'vitest';
import { relocateWorkload, workloadFiles, workloadIdentity } from '../../src/workload/portable.js';
import { scratch } from '../support/cli.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { isolateCaches, jsonl, play, prepare, save, turnsOf, words } from './harness.js';
import { CHATS, csv, PROMPTS, SAMPLES, shareGpt, withRoles } from './samples.js';

isolateCaches();

const inOrder = (name, content, options = {}) => {
  return { dataset: save(name, content), datasetOrder: 'file', ...options };
};
const promptsOf = async (options) => (await play(options, 3)).turns.map((turn) => turn.prompt);
const numbered = (count) =>
  jsonl(Array.from({ length: count }, (_, at) => ({ text: `row ${at}` })));
const parquet = (columns) => {
  const columnData = Object.entries(columns).map(([name, data]) => ({ name, data }));
  return Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 2 }));
};

test.each([
  ...['sharegpt.json', 'messages.jsonl', 'prompts.jsonl', 'batch.jsonl', 'prompts.csv'].map(
    (name) => [name, SAMPLES[name]],
  ),
  ['ShareGPT with roles', JSON.stringify(CHATS.map((it) => ({ conversations: withRoles(it) })))],
  [
    'messages as JSON text',
    jsonl(CHATS.map((it) => ({ messages: withRoles(it).map((m) => JSON.stringify(m)) }))),
  ],
  ['a fenced list', `\`\`\`json\n${SAMPLES['sharegpt.json']}\n\`\`\`\n`],
  ['bare lists', jsonl(CHATS.map(withRoles))],
  ['a list of strings', JSON.stringify(PROMPTS)],
  ['a wrapped list', JSON.stringify({ version: 1, data: shareGpt(CHATS) }, null, 1)],
  ['indented objects', PROMPTS.map((text) => JSON.stringify({ text }, null, 2)).join('\n')],
  ['one column', csv([['Prompt'], ...PROMPTS.map((it) => [it])])],
  [
    'typed parts',
    jsonl(PROMPTS.map((value) => [{ role: 'user', content: [{ type: 'text', value }] }])),
  ],
  ['AIPerf turns', jsonl(PROMPTS.map((text) => ({ turns: [{ texts: [text] }] })))],
  ['Parquet', parquet({ id: [1n, 2n, 3n], question: PROMPTS })],
  ['gzipped Parquet', gzipSync(parquet({ messages: CHATS.map(withRoles) }))],
])('detects %s by its content', async (_, content) => {
  expect(await promptsOf(inOrder('data', content))).toEqual(PROMPTS);
});

test('a column is named, guessed if it is the only text, or asked for', async () => {
  const table = csv([['ask', 'tell'], ...CHATS.map((chat) => chat.slice(0, 2))]);
  await expect(prepare(inOrder('a.csv', table))).rejects.toThrow(/ask, tell.*--dataset-column/s);
  expect(await promptsOf(inOrder('a.csv', table, { datasetColumn: 'ASK' }))).toEqual(PROMPTS);
  await expect(prepare(inOrder('a.csv', table, { datasetColumn: 'tel' }))).rejects.toThrow(
    'perhaps "tell"',
  );
  const lone = csv([['id', 'score', 'ask'], ...PROMPTS.map((it, at) => [`x${at}`, 0.5, it])]);
  expect(await promptsOf(inOrder('a.csv', lone))).toEqual(PROMPTS);
});

test("the output length is the flag's, the row's, the reply's or the default", async () => {
  const rows = [
    { prompt: 'a', max_tokens: 9 },
    { prompt: 'b', output: 'x'.repeat(40) },
    { prompt: 'c' },
  ];
  const outputs = async (options) =>
    (await play(inOrder('a', jsonl(rows), options), 3)).turns.map((turn) => turn.outputTokens);
  expect(await outputs({})).toEqual([9, 10, 128]);
  expect((await prepare(inOrder('a', jsonl(rows)))).notes.join()).toContain('for 1 row, so 128');
  expect(await outputs({ outputTokens: 5 })).toEqual([5, 5, 5]);
});

test("a batch row keeps its body's fields, and its model if the run has it", async () => {
  const { turns } = await play(inOrder('a', SAMPLES['batch.jsonl']), 2, { models: ['other', 'm'] });
  expect(turns).toMatchObject(Array(2).fill({ model: 'm', outputTokens: 9 }));
  expect(turns[0].body).toEqual({ temperature: 0.5 });
  const { notes } = await prepare(inOrder('a', SAMPLES['batch.jsonl']), { models: ['other'] });
  expect(notes.join()).toContain('a model outside this run (m)');
});

test("conversations are sent in order, with the server's replies or their own", async () => {
  const contents = async (options) => {
    const { turns } = await play(inOrder('a', SAMPLES['sharegpt.json'], options), 2);
    return turns.map((turn) => turn.messages.map((message) => message.content));
  };
  const [asked, answered, askedAgain] = CHATS[0];
  const rest = [PROMPTS[1]];
  expect(await contents({ multiTurn: true })).toEqual([
    [asked],
    [asked, 'reply 0 0', askedAgain],
    rest,
  ]);
  expect((await contents({ multiTurn: true, history: 'scripted' }))[1]).toEqual([
    asked,
    answered,
    askedAgain,
  ]);
  expect(await contents({ turns: 1 })).toEqual([[asked], rest]);
});

test("AIPerf's turns are the user's unless they name a role", async () => {
  const turns = [{ role: 'system', text: 'a' }, { text: 'b' }, { text: 'c' }];
  const played = await play(
    inOrder('a', jsonl([{ session_id: 's', turns }]), { multiTurn: true }),
    1,
  );
  expect(played.findings).toEqual([]);
  expect(played.turns.at(-1).messages).toEqual([
    { role: 'system', content: 'a' },
    { role: 'user', content: 'b' },
    { role: 'assistant', content: 'reply 0 0' },
    { role: 'user', content: 'c' },
  ]);
});

test('a row is left out from one level past the limit on nesting', async () => {
  const nested = (levels) => `${'['.repeat(levels)}${']'.repeat(levels)}`;
  const rows = [199, 200, 20_000].map(
    (levels) => `{"body":{"prompt":"a"},"x":${nested(levels)}}\n`,
  );
  const inText = jsonl([{ messages: `[{"role":"user","content":${nested(20_000)}}]` }]);
  const { findings } = await prepare(inOrder('a', [...rows, inText, numbered(3)].join('')));
  expect(findings[0].message).toBe(
    'Left out 3 of 7 rows of a: line 2: it is nested more than 200 levels deep, the limit (and 2 more).',
  );
});

test('a gzip that unzips to hundreds of times its size is refused, and leaves nothing in the cache', async () => {
  const member = gzipSync(jsonl([{ text: 'a'.repeat(1000) }]).repeat(1000));
  const dataset = save('a.jsonl.gz', Buffer.concat(Array(200).fill(member)));
  await expect(prepare({ dataset })).rejects.toThrow('over 200 times its size, the limit');
  expect(readdirSync(process.env.LOADGEN_CACHE, { recursive: true })).toEqual([]);
});

test('untidy conversations become ones that a chat template accepts', async () => {
  const reported = (...pairs) => ({
    messages: pairs.map(([role, content]) => ({ role, content })),
  });
  const rows = [
    reported(
      ['assistant', 'lost'],
      ['system', 'Be brief.'],
      ['user', 'one'],
      ['user', ' '],
      ['user', 'two'],
    ),
    reported(
      ['user', 'shot'],
      ['assistant', 'a'],
      ['assistant', 'b'],
      ['user', [{ text: 'real' }]],
    ),
  ];
  const texts = async (options) =>
    (await play(inOrder('a', jsonl(rows), options), 2)).turns.map((it) => it.prompt);
  expect(await texts({})).toEqual(['Be brief.\none', 'shot\na\n\nb\nreal']);
  expect((await texts({ multiTurn: true }))[1]).toBe('Be brief.\none\nreply 0 0\ntwo');
});

test('plain text gives a prompt a line, or runs of it up to a length', async () => {
  const lines = SAMPLES['verse.txt'].trim().split('\n');
  expect(await promptsOf(inOrder('verse', SAMPLES['verse.txt']))).toEqual(lines);
  const prompts = await promptsOf({
    dataset: save('verse', SAMPLES['verse.txt']),
    inputTokens: 200,
  });
  expect(new Set(prompts.map((prompt) => words(prompt).slice(0, 4).join())).size).toBe(3);
  expect(prompts.every((prompt) => prompt.includes('knocking at the door'))).toBe(true);
});

test.each([
  [['Sort it by', 'Given the text, input, output, and so on, say why it is so', 'Go on']],
  [['Why?', 'Answer', 'Be brief, answer']],
  [['Parse this', '{"a": 1}', 'and this']],
  [['[INST] one', '[INST] two', '[INST] three']],
])('%j is text, although it looks a little like something else', async (lines) => {
  expect(await promptsOf(inOrder('data', lines.join('\n')))).toEqual(lines);
});

test('nothing is reused until all has been sent, and the warm-up takes none of it', async () => {
  const dataset = save('a', numbered(257));
  const { plan, turns } = await play({ dataset }, 258);
  const prompts = turns.map((turn) => turn.prompt);
  expect(new Set(prompts.slice(0, 257)).size).toBe(257);
  expect(prompts[257]).toBe(prompts[0]);
  expect((await play({ dataset }, 5, { seed: 8 })).turns.map((it) => it.prompt)).not.toEqual(
    prompts.slice(0, 5),
  );
  expect((await turnsOf(plan, 20, -20)).filter((turn) => prompts.includes(turn.prompt))).toEqual(
    [],
  );
});

test('rows out of range are counted, and reuse is announced', async () => {
  const options = inOrder('a', SAMPLES['prompts.jsonl']);
  await expect(prepare({ ...options, datasetFilter: 'input=100..' })).rejects.toThrow(
    'left out 3 of 3 rows',
  );
  const some = await play({ ...options, datasetFilter: ['output=..10', 'total=16..'] }, 2);
  expect(some.turns.map((turn) => turn.prompt)).toEqual([PROMPTS[1], PROMPTS[1]]);
  expect((await prepare(options, { requests: 100 })).findings[0].message).toContain(
    '3 unique prompts, reused',
  );
  expect((await prepare(options, { requests: 3 })).findings).toEqual([]);
});

test('a prefix that rows share counts as cacheable', async () => {
  const rows = ['a', 'b', 'c', 'd'].map((end) => ({ text: 'x'.repeat(1280) + end.repeat(1280) }));
  const { plan } = await prepare(inOrder('a', jsonl(rows)), { requests: 4 });
  expect(plan.workload.predictedCachedShare).toBeCloseTo(3 / 8, 3);
});

test('bad rows are counted and shown by their line', async () => {
  const content = `${numbered(4)}{"text": "cut\n\n{"text": ""}\n{"text": " "}\n${numbered(1)}`;
  const { findings } = await prepare(inOrder('a.jsonl', content));
  expect(findings).toEqual([
    {
      code: 'bad-rows',
      message:
        'Left out 3 of 8 rows of a.jsonl: line 5: it is not valid JSON; line 7: "text" is empty (and 1 more).',
    },
  ]);
});

test.each([
  ['', 'is empty'],
  ['[]', 'has no rows'],
  ['prompt,id\n', 'has no rows'],
  [SAMPLES['sharegpt.json'].slice(0, -30), 'ends before its JSON list is closed'],
  [gzipSync(numbered(99)).subarray(0, 90), 'damaged or cut short'],
  [parquet({ text: PROMPTS }).subarray(0, -9), 'Parquet file that cannot be read'],
  ['id,prompt\n1,"two\nlines"\n2,"open\n3,x\n', 'never closed, on line 4'],
  ['prompt,Prompt\na,b\n', 'two columns named'],
  [jsonl([{ scope: 'local', calls: [{ in: 5 }], models: [] }]), 'nothing is named like a prompt'],
  [jsonl([{ role: 'tool', turn: 3 }]), 'nothing is named like a prompt'],
  ['PK\x03\x04....', 'Excel workbook'],
  ['version https://git-lfs.github.com/spec/v1\n', 'git lfs pull'],
  [
    jsonl([{ messages: [{ role: 'user', content: [{ image_url: {} }] }] }]),
    'has no URL, path or data',
  ],
])('refuses a file with its cause: %#', async (content, words) => {
  await expect(prepare({ dataset: save('data', content) })).rejects.toThrow(words);
});

test('a cache that is stale, damaged or read-only changes nothing', async () => {
  const options = inOrder('a.csv', SAMPLES['prompts.csv'], {
    tokenizer: writeTokenizer(scratch()),
  });
  const folder = join(process.env.LOADGEN_CACHE, 'workload-6');
  const cached = () => readdirSync(folder).map((name) => join(folder, name));
  const { turns, plan } = await play(options, 3);

  const inodes = cached().map((path) => statSync(path).ino);
  await play(options, 3, { seed: 9 });
  expect(cached().map((path) => statSync(path).ino)).toEqual(inodes);
  expect(inodes).toHaveLength(3);

  for (const damage of [(bytes) => bytes.fill(7, 2, 6), (bytes) => bytes.subarray(0, 5)]) {
    for (const path of cached()) writeFileSync(path, damage(readFileSync(path)));
    expect((await play(options, 3)).turns).toEqual(turns);
  }
  vi.stubEnv('LOADGEN_CACHE', save('a-file', ''));
  expect((await play(options, 3)).turns).toEqual(turns);

  writeFileSync(options.dataset, SAMPLES['prompts.csv'].replace('Where', 'There'));
  await expect(turnsOf(plan, 1)).rejects.toThrow('has changed');
  expect((await promptsOf(options))[0]).toBe('There is the café?');
});

test('a workload is identical from moved files and an empty cache', async () => {
  const workloads = [
    { name: 'chat', dataset: save('a.json', SAMPLES['sharegpt.json']), multiTurn: true },
    { name: 'cut', dataset: save('b.csv', csv([['ask'], ['a b '.repeat(99)]])), tooLong: 'cut' },
    { name: 'verse', dataset: save('c.txt', SAMPLES['verse.txt']), inputTokens: 40 },
  ];
  const options = {
    workloads,
    tokenizer: writeTokenizer(scratch()),
    contextLimit: 150,
    outputTokens: 9,
  };
  const { plan, turns } = await play(options, 9);

  const [folder, files] = [scratch(), workloadFiles(plan.workload)];
  const moved = (path) => join(folder, String(files.indexOf(path)));
  for (const path of files) copyFileSync(path, moved(path));
  for (const path of files) writeFileSync(path, '');
  vi.stubEnv('LOADGEN_CACHE', scratch());
  const workload = relocateWorkload(plan.workload, moved);

  expect(await turnsOf({ ...plan, workload }, 9)).toEqual(turns);
  expect(workloadIdentity(workload)).toEqual(workloadIdentity(plan.workload));
  expect(JSON.stringify(workloadIdentity(workload))).not.toContain(folder);
});
