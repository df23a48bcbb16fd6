/** The hub here is a mock of its documented API: tree, resolve and parquet. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test, vi } from 'vitest';
import { InputUploader, pathOnVolume } from '../../src/cluster/inputs.js';
import { parseHubDataset } from '../../src/core/hub-dataset.js';
import { makePlan } from '../../src/options/make-plan.js';
import { prepareWorkload } from '../../src/workload/prepare.js';
import { mockServer, sendJson } from '../support/mock-server.js';
import { isolateCaches, jsonl, turnsOf } from './harness.js';

isolateCaches();

const COMMIT = 'c'.repeat(40);
const prompts = (...texts) => jsonl(texts.map((prompt) => ({ prompt })));
const SPLITS = {
  'README.md': '# Data',
  'data/test-00000.jsonl': prompts('held out'),
  'data/train-00000.jsonl': prompts('one'),
  'data/train-00001.jsonl': prompts('two'),
};

/** Lists two files a page, and serves content from a second origin, as the hub's CDN does. */
async function startHub(files, { converted = null, token = null, serve = (bytes) => bytes } = {}) {
  const asked = [];
  const cdn = await mockServer(({ url, headers }, response) => {
    asked.push(`cdn ${headers.authorization}`);
    response.end(serve({ ...files, converted }[decodeURIComponent(url.slice(1))]));
  });
  const redirect = (response, name) => {
    const location = `${cdn.url}/${encodeURIComponent(name)}`;
    response.writeHead(302, { location, 'x-repo-commit': COMMIT }).end();
  };

  const hub = await mockServer(({ url, headers }, response) => {
    asked.push(url);
    if (token && headers.authorization !== `Bearer ${token}`) return sendJson(response, 401, {});
    const { pathname, searchParams } = new URL(url, hub.url);
    const name = /^\/datasets\/o\/d\/resolve\/[^/]+\/(.*)/.exec(pathname)?.[1];
    if (name !== undefined) return redirect(response, decodeURIComponent(name));
    if (pathname.endsWith('/0.parquet')) return redirect(response, 'converted');
    if (pathname === '/api/datasets/o/d/parquet' && converted) {
      const urls = (split) => [`${hub.url}${pathname}/default/${split}/0.parquet`];
      return sendJson(response, 200, { default: { test: urls('test'), train: urls('train') } });
    }
    if (!pathname.startsWith('/api/datasets/o/d/tree/')) return sendJson(response, 404, {});

    const from = Number(searchParams.get('cursor'));
    const entries = Object.entries(files).map(([path, text]) => {
      return { type: 'file', path, size: Buffer.byteLength(text) };
    });
    if (from + 2 < entries.length) {
      const next = `${hub.url}${pathname}?recursive=true&cursor=${from + 2}`;
      response.setHeader('link', `<${next}>; rel="next"`);
    }
    sendJson(response, 200, entries.slice(from, from + 2));
  });

  vi.stubEnv('HF_ENDPOINT', hub.url);
  vi.stubEnv('NO_PROXY', '*');
  vi.stubEnv('no_proxy', '*');
  for (const name of ['HF_TOKEN', 'HF_HUB_CACHE', 'HF_HUB_OFFLINE']) vi.stubEnv(name, '');
  return asked;
}

async function read(options, count = 2) {
  const notes = [];
  const notifier = { note: (note) => notes.push(note), warn() {}, status() {} };
  const given = { simulate: true, model: 'm', datasetOrder: 'file', ...options };
  const plan = await prepareWorkload((await makePlan(given, {}, notifier)).plan, notifier);
  const sent = (await turnsOf(plan, count)).map(({ prompt }) => prompt);
  return { plan, sent, note: notes[0] };
}

test.each([
  ['hf://o/d', { revision: 'main', path: '' }],
  ['hf://datasets/o/d/a b/c.json', { revision: 'main', path: 'a b/c.json' }],
  ['hf://o/d@v1.0/data/', { revision: 'v1.0', path: 'data' }],
  ['hf://o/d@refs/pr/3/x', { revision: 'refs/pr/3', path: 'x' }],
  ['hf://o/d@refs%2Fconvert%2Fparquet', { revision: 'refs/convert/parquet', path: '' }],
])('reads the id %s', (id, expected) => {
  expect(parseHubDataset(id)).toEqual({ repository: 'o/d', ...expected });
});

test.each(['hf://d', 'hf://o/d/../x', 'hf://o/d@..', 'hf://o/d@a%2F..'])(
  'refuses %s',
  async (id) => {
    await startHub({});
    await expect(read({ dataset: id })).rejects.toThrow(/hf:\/\/OWNER\/NAME/);
  },
);

test('takes the training split at one commit, then needs no hub', async () => {
  const asked = await startHub(SPLITS, { token: 'hf_secret' });
  await expect(read({ dataset: 'hf://o/d' })).rejects.toMatchObject({
    code: 'dataset-unavailable',
    fix: expect.stringContaining('set HF_TOKEN'),
  });

  vi.stubEnv('HF_TOKEN', 'hf_secret');
  const { plan, sent, note } = await read({ dataset: 'hf://o/d' });
  expect(sent).toEqual(['one', 'two']);
  expect(note).toMatch(/train-00000.jsonl and 1 more file, at commit c{40}.*data\/\*test\*/);
  expect(plan.command).toContain('hf://o/d');
  expect(asked).toContain(`/datasets/o/d/resolve/${COMMIT}/data/train-00001.jsonl`);
  expect(new Set(asked.filter((it) => it.startsWith('cdn')))).toEqual(new Set(['cdn undefined']));
  const cache = join(process.env.HF_HOME, 'hub/datasets--o--d');
  expect(readFileSync(join(cache, 'refs/main'), 'utf8')).toBe(COMMIT);

  // Another split in the same snapshot does not join the first.
  expect((await read({ dataset: 'hf://o/d/data/*test*' }, 1)).sent).toEqual(['held out']);
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  const workloads = [{ name: 'a', dataset: 'hf://o/d' }];
  expect((await read({ workloads }, 3)).sent).toEqual(['one', 'two', 'one']);
  expect((await read({ dataset: 'hf://o/d/data/train-00001.jsonl' }, 1)).sent).toEqual(['two']);
  await expect(read({ dataset: 'hf://o/d@v2' })).rejects.toMatchObject({
    evidence: expect.stringContaining('HF_HUB_OFFLINE'),
  });
});

test("falls back to the hub's Parquet copy, and says so", async () => {
  const columnData = [{ name: 'prompt', data: ['from', 'parquet'], type: 'STRING' }];
  const converted = Buffer.from(parquetWriteBuffer({ columnData }));
  const asked = await startHub({ 'data.arrow': 'x' }, { converted });

  const { sent, note } = await read({ dataset: 'hf://o/d' });
  expect(sent).toEqual(['from', 'parquet']);
  expect(note).toContain('may stop at 5 GB');
  expect(asked).toContain('/api/datasets/o/d/parquet/default/train/0.parquet');
});

test.each([
  ['hf://o/d', { 'en/a.json': '[]', 'fr/a.json': '[]' }, {}, /several parts: en, fr/],
  ['hf://o/d/dat', SPLITS, {}, /no data file at "dat". Its files: README.md, data/],
  ['hf://o/d', { '../../out.json': '[]' }, {}, /no data file/],
  ['hf://o/other', {}, {}, /gave 404/],
  ['hf://o/d', SPLITS, { serve: (text) => text.slice(5) }, /gave 12 of 17 bytes/],
  ['hf://o/d', SPLITS, { serve: () => '<html>Sign in' }, /a web page/],
])('explains why %s cannot be read (%#), and caches nothing', async (dataset, files, hub, why) => {
  await startHub(files, hub);
  await expect(read({ dataset })).rejects.toMatchObject({
    code: 'dataset-unavailable',
    evidence: expect.stringMatching(why),
  });
  const left = readdirSync(process.env.HF_HOME, { recursive: true, withFileTypes: true });
  expect(left.filter((entry) => !entry.isDirectory())).toEqual([]);
});

test('is downloaded here and uploaded for pods, and stays an id in a manifest', async () => {
  await startHub(SPLITS);
  const uploader = new InputUploader();
  await uploader.add({ dataset: 'hf://o/d' }, true);

  expect(uploader.pendingBytes).toBe(34);
  expect(uploader.relocate({ dataset: 'hf://o/d' }, '/uploads').dataset).toBe('/uploads/0');
  expect(pathOnVolume('hf://o/d', 'dataset')).toBe('hf://o/d');
});
