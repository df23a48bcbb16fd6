import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseMessages, readMessages } from '../../src/workload/dataset/messages.js';
import { rowReader } from '../../src/workload/dataset/row-reader.js';
import { readTools } from '../../src/workload/dataset/tools.js';

const parameters = { type: 'object', properties: { n: { type: 'number' } } };
const tool = { name: 'f', description: 'd', parameters };
const user = { role: 'user', content: 'q' };
const [one, two] = [{ n: 1 }, { n: 2 }];
const json = JSON.stringify;
const nested = (id, args) => ({
  id,
  type: 'function',
  function: { name: 'f', arguments: json(args) },
});
const IDS = ['call00001', 'call00002'];
const [a, b] = IDS;

const FORMS = {
  OpenAI: {
    tools: [{ type: 'function', function: tool }],
    messages: [
      user,
      { role: 'assistant', content: null, tool_calls: [nested(a, one), nested(b, two)] },
      { role: 'tool', tool_call_id: a, name: 'f', content: 'x' },
      { role: 'tool', tool_call_id: b, content: [{ type: 'text', text: '{"y":1}' }] },
    ],
  },
  Anthropic: {
    tools: [{ name: 'f', description: 'd', input_schema: parameters }],
    messages: [
      user,
      {
        role: 'assistant',
        content: [one, two].map((input, at) => ({
          type: 'tool_use',
          id: IDS[at],
          name: 'f',
          input,
        })),
      },
      {
        role: 'user',
        content: [
          { type: 'tool_result', tool_use_id: a, content: 'x', is_error: false },
          { type: 'tool_result', tool_use_id: b, content: [{ type: 'text', text: '{"y":1}' }] },
        ],
      },
    ],
  },
  Responses: {
    tools: [{ type: 'function', ...tool }],
    input: [
      { type: 'message', ...user },
      { type: 'function_call', call_id: a, name: 'f', arguments: json(one) },
      { type: 'function_call', call_id: b, name: 'f', arguments: json(two) },
      { type: 'function_call_output', call_id: a, output: 'x' },
      { type: 'function_call_output', call_id: b, output: '{"y":1}' },
    ],
  },
  ShareGPT: {
    tools: json([tool]),
    conversations: [
      { from: 'human', value: 'q' },
      {
        from: 'function_call',
        value: json([one, two].map((it) => ({ name: 'f', arguments: it }))),
      },
      { from: 'observation', value: json(['x', { y: 1 }]) },
    ],
  },
  'LLaMA-Factory': {
    tools: json([{ type: 'function', function: tool }]),
    messages: [
      user,
      {
        role: 'assistant',
        content: [one, two].map((it) => ({
          type: 'tool_call',
          value: json({ name: 'f', arguments: it }),
        })),
      },
      {
        role: 'tool',
        content: [
          {
            type: 'text',
            value: json(['x', '{"y":1}'].map((content) => ({ tool_call_id: 'z', content }))),
          },
        ],
      },
    ],
  },
  OpenTelemetry: {
    tools: [tool],
    messages: [
      { role: 'user', parts: [{ type: 'text', content: 'q' }] },
      {
        role: 'assistant',
        parts: [one, two].map((it, at) => ({
          type: 'tool_call',
          id: IDS[at],
          name: 'f',
          arguments: it,
        })),
      },
      { role: 'tool', parts: [{ type: 'tool_call_response', id: a, response: 'x' }] },
      { role: 'tool', parts: [{ type: 'tool_call_response', id: b, result: { y: 1 } }] },
    ],
  },
  MLPerf: {
    functions: [tool],
    messages: [
      user,
      { role: 'assistant', tool_calls: [nested(a, one), nested(b, two)] },
      { role: 'tool', tool_results: [{ tool_call_id: a, content: 'x' }, { content: { y: 1 } }] },
    ],
  },
};

test.each(Object.keys(FORMS))('a tool loop in the form of %s is read whole', (form) => {
  const row = rowReader({ column: null, decimalMark: '.' })(FORMS[form]);
  const toolCalls = [one, two].map((it, at) => ({ id: IDS[at], name: 'f', arguments: json(it) }));

  expect(row.unsent).toEqual([]);
  expect(row.messages).toEqual([
    { role: 'tools', content: json([tool]) },
    user,
    { role: 'assistant', content: '', toolCalls },
    { role: 'tool', content: 'x', toolCallId: a },
    { role: 'tool', content: '{"y":1}', toolCallId: b },
  ]);
});

test('an empty list of tools, in any spelling, is no tools and no finding', () => {
  const report = () => expect.unreachable();
  for (const empty of [[], '[]', '', null, 'null']) expect(readTools(empty, report)).toEqual([]);
});

test('whatever a history holds, each call is followed by its result and no text is lost', () => {
  const id = fc.constantFrom(undefined, 'a', 'b');
  const message = fc.oneof(
    fc.constant({ role: 'user' }),
    fc.constant({ role: 'assistant' }),
    fc.record({ role: fc.constant('tool'), tool_call_id: id }),
    fc.record({
      role: fc.constant('assistant'),
      tool_calls: fc.array(fc.record({ id, name: fc.constant('f') }), { maxLength: 3 }),
    }),
  );
  const check = (middle) => {
    const given = [user, ...middle, user].map((it, at) => ({ ...it, content: `<${at}>` }));
    const messages = readMessages(given, () => {});

    let open = [];
    for (const { role, toolCalls = [], toolCallId } of messages) {
      if (role === 'tool') {
        expect(open).toContain(toolCallId);
        open.splice(open.indexOf(toolCallId), 1);
      } else {
        expect(open).toEqual([]);
        open = toolCalls.map((call) => call.id);
      }
    }
    for (const { content } of given) expect(json(messages)).toContain(content);
  };
  fc.assert(fc.property(fc.array(message, { maxLength: 8 }), check), { seed: 1, numRuns: 500 });
});

test('part of a conversation may start with a result, whose call came earlier', () => {
  const part = parseMessages([{ role: 'tool', tool_call_id: 'k', content: '' }], () => {});
  expect(part).toEqual([{ role: 'tool', content: '', toolCallId: 'k' }]);
});
