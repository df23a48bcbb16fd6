import { expect, test } from 'vitest';
import { prepareWorkload } from '../../src/workload/prepare.js';
import { scratch } from '../support/cli.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { isolateCaches, jsonl, prepare, save } from './harness.js';

isolateCaches();

test('on Responses, `strict` is counted unless the server is known to drop it', async () => {
  const chatTemplate = '{{ (tools or []) | tojson }}{{ messages[-1].content }}';
  const tokenizer = writeTokenizer(scratch(), { merges: 20, chatTemplate });
  const inputTokens = async (tool, backend, kind) => {
    const row = { tools: [tool], messages: [{ role: 'user', content: 'Hello' }] };
    const { plan } = await prepare({ dataset: save('a.jsonl', jsonl([row])), tokenizer });
    const changed = { ...plan, target: { ...plan.target, backend }, server: { kind } };
    return (await prepareWorkload(changed, { note() {}, warn() {} })).workload.inputTokens;
  };

  const plain = await inputTokens({ name: 'f' }, 'openai-chat', 'vllm');
  const strict = await inputTokens({ name: 'f', strict: false }, 'openai-chat', 'vllm');
  expect(strict).toBeGreaterThan(plain);
  expect(await inputTokens({ name: 'f' }, 'openai-responses', 'vllm')).toBe(strict);
  expect(await inputTokens({ name: 'f' }, 'openai-responses', 'llama.cpp')).toBe(plain);
});
