import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadTokenizer } from '../../src/workload/tokenizer/tokenizer.js';
import { scratch } from '../support/cli.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { isolateCaches, jsonl, prepare, save } from './harness.js';

isolateCaches();

const chatTemplate = readFileSync(new URL('../real/tool-template.jinja', import.meta.url), 'utf8');
const tools = [{ type: 'function', function: { name: 'find', parameters: { type: 'object' } } }];
const call = { id: 'a', type: 'function', function: { name: 'find', arguments: { word: 'x' } } };
const messages = [
  { role: 'system', content: 'Be brief' },
  { role: 'user', content: 'Where is it' },
  { role: 'assistant', content: '', tool_calls: [call] },
  { role: 'tool', tool_call_id: 'a', content: 'line 7' },
];

test('the fit check counts a tool history as the chat template writes it', async () => {
  const tokenizer = writeTokenizer(scratch(), { chatTemplate });
  const { count, renderChat } = await loadTokenizer(tokenizer);
  const needed = count(renderChat(messages, tools)) + 5;
  const dataset = save('a.jsonl', jsonl([{ tools, messages }]));
  const within = (contextLimit) => prepare({ dataset, tokenizer, outputTokens: 5, contextLimit });

  await expect(within(Math.floor(needed * 0.98))).rejects.toThrow('cannot fit');
  expect((await within(Math.ceil(needed * 1.02))).plan.workload.hasTools).toBe(true);
});
