/**
 * Sends tool histories to real servers on each of their routes, and compares their counts of the
 * input with the one that the fit check uses. Datasets named as arguments are sent too.
 */
import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { contextBudget, templateTokensOf } from '../../dist/src/workload/fit.js';
import { openWorkload } from '../../dist/src/workload/open.js';
import { startLlama } from './llama-server.js';
import { ENV, measure, readJson, WORK } from './loadgen.js';
import { modelFolder } from './model.js';
import { startVllm } from './vllm-server.js';

const TEMPLATE = fileURLToPath(new URL('tool-template.jinja', import.meta.url));
const ROUTES = ['/v1/chat/completions', '/v1/responses', '/v1/messages'];
const TOLERANCE = 0.02;
process.env.LOADGEN_CACHE = ENV.LOADGEN_CACHE;

const tokenizer = join(WORK, 'tokenizer');
mkdirSync(tokenizer);
for (const file of ['tokenizer.json', 'tokenizer_config.json']) {
  copyFileSync(join(await modelFolder(), file), join(tokenizer, file));
}
copyFileSync(TEMPLATE, join(tokenizer, 'chat_template.jinja'));

function tool(name, description, argument) {
  const properties = { [argument]: { type: 'string', description: `The ${argument} to use.` } };
  const parameters = { type: 'object', properties, required: [argument] };
  return { type: 'function', function: { name, description, parameters } };
}

function call(id, name, args) {
  return { id, type: 'function', function: { name, arguments: JSON.stringify(args) } };
}

const tools = [tool('read', 'Reads a file.', 'path'), tool('run', 'Runs a command.', 'command')];
const loop = [
  { role: 'user', content: 'Why does the build fail in Zürich?' },
  { role: 'assistant', content: null, tool_calls: [call('run:0', 'run', { command: 'make -j4' })] },
  { role: 'tool', tool_call_id: 'run:0', content: 'main.c:12: error: "limit" is undeclared' },
  {
    role: 'assistant',
    content: 'I will read both files.',
    tool_calls: [call('b', 'read', { path: 'main.c' }), call('c', 'read', { path: 'main.h' })],
  },
  { role: 'tool', tool_call_id: 'b', content: 'int main(void) {\n  return limit;\n}' },
  { role: 'tool', tool_call_id: 'c', content: '{"error": "No such file"}' },
  { role: 'assistant', content: 'The header that declares it is missing.' },
  { role: 'user', content: 'Write it, please.' },
];
/** Every request of the loop as a row of its own, with and without a system prompt. */
const rows = [[], [{ role: 'system', content: 'You fix builds.' }]].flatMap((system) =>
  [1, 3, 6, 8].map((length) => [...system, ...loop.slice(0, length)]),
);
const AGENT = join(WORK, 'agent.jsonl');
writeFileSync(AGENT, rows.map((messages) => JSON.stringify({ tools, messages })).join('\n'));

const SYNTHETIC_AGENT = [
  ...['--system-tokens', 40, '--tools', 2, '--tool-tokens', 20, '--input-tokens', 30],
  ...['--turns', 2, '--tool-rounds', 2, '--tool-calls', 'uniform:1:2', '--tool-result-tokens', 60],
  ...['--tool-delay', 0, '--compact-at', 800, '--compact-to', 8, '--seed', 1],
];
/** llama.cpp holds back the start of a call, and an empty reply would end the session. */
const WITHOUT_PARSER = ['--extra-body', '{"tool_choice":"none"}'];

/** Each request's count by the server, and by loadgen with its allowance for the chat template. */
async function countsOf(url, flags, requests) {
  const {
    summary,
    rows: records,
    folder,
  } = await measure([
    ...['--url', url, '--tokenizer', tokenizer, ...flags],
    ...['--output-tokens', 2, '--requests', requests, '--too-long', 'drop'],
  ]);
  // So small a model may end at once, or start a call that the server's parser holds back.
  assert.deepEqual(
    summary.errors.filter(({ kind }) => kind !== 'empty'),
    [],
  );

  const stored = readJson(folder, 'plan.json');
  const plan = stored.plan ?? stored;
  const budget = contextBudget(plan, plan.workload.parts[0]);
  const workload = await openWorkload(plan);
  const counts = [];
  for (const record of records.filter((it) => it.input_source === 'server')) {
    const { messages } = (await workload.conversation(record.conversation)).turn(record.turn, []);
    const ours = record.prompt_tokens + templateTokensOf(messages, budget);
    counts.push({ ours, theirs: record.input_tokens });
  }
  await workload.close();
  return counts;
}

async function checkCounts(context, url, flags, requests) {
  const counts = await countsOf(url, flags, requests);
  const errors = counts.map(({ ours, theirs }) => Math.abs(ours / theirs - 1));
  const worst = Math.max(...errors);
  context.diagnostic(`${counts.length} requests, at most ${(100 * worst).toFixed(2)}% apart`);
  assert.ok(counts.length >= requests / 2);
  assert.ok(worst <= TOLERANCE, JSON.stringify(counts));
}

const SERVERS = {
  'llama.cpp': () => startLlama(['--jinja', '--chat-template-file', TEMPLATE, '--ctx-size', 2048]),
  vLLM: () =>
    startVllm([
      ...['--chat-template', TEMPLATE],
      ...['--enable-auto-tool-choice', '--tool-call-parser', 'hermes'],
    ]),
};

for (const [name, start] of Object.entries(SERVERS)) {
  describe(name, () => {
    let server;
    before(async () => {
      server = await start();
    });
    after(() => server.stop());

    for (const route of ROUTES) {
      test(`${route} takes a tool loop, and counts it as loadgen does`, (context) =>
        checkCounts(context, server.url + route, ['--dataset', AGENT], 8));
    }
    for (const path of process.argv.slice(2)) {
      const flags = ['--dataset', resolve(path), '--multi-turn', '--history', 'scripted'];
      test(basename(path), (context) => checkCounts(context, server.url, flags, 12));
    }

    test('takes a synthetic agent, and counts it as loadgen does', (context) => {
      const flags = [...SYNTHETIC_AGENT, ...(name === 'llama.cpp' ? WITHOUT_PARSER : [])];
      return checkCounts(context, server.url, flags, 8);
    });

    if (name === 'llama.cpp') {
      test('preflight names a schema that the server refuses', async () => {
        const parameters = { type: 'dict', properties: { path: { type: 'str' } } };
        const row = { tools: [{ name: 'read', parameters }], messages: loop.slice(0, 1) };
        writeFileSync(join(WORK, 'dict.jsonl'), JSON.stringify(row));
        await assert.rejects(
          measure(['--url', server.url, '--dataset', 'dict.jsonl', '--requests', 1]),
          /The tool \\?"read\\?" has .*dict/,
        );
      });
    }

    test('live replies keep the history valid', async () => {
      const args = ['--url', server.url, '--dataset', AGENT, '--multi-turn', '--requests', 4];
      args.push('--dataset-filter', 'turns=4..');
      const { summary } = await measure([...args, '--output-tokens', 12]);
      assert.equal(summary.requests.succeeded, 4, JSON.stringify(summary.errors));
    });
  });
}
