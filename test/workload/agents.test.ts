import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseRunOptions } from '../../src/options/parse.js';
import { workloadOf } from '../../src/options/workload.js';
import { contextBudget, templateTokensOf } from '../../src/workload/fit.js';
import { openOutline } from '../../src/workload/open.js';
import { inputTokensOf } from '../../src/workload/sessions/script.js';
import { checkSession } from '../../src/workload/sessions/validate.js';
import { agentDrawer } from '../../src/workload/synthetic/agent.js';
import { loadTokenizer } from '../../src/workload/tokenizer/tokenizer.js';
import { scratch } from '../support/cli.js';
import { writeTokenizer } from '../support/tokenizer.js';
import { isolateCaches, play, prepare, save, turnsOf, words } from './harness.js';

isolateCaches();

const SMALL = { tools: 2, toolTokens: 5, inputTokens: 10, outputTokens: 40, toolResultTokens: 20 };
const rolesOf = ({ messages }) => messages.map(({ role }) => role[0]).join('');

/** Every call is followed at once by its result, and no result stands alone. */
function expectPairedCalls({ messages }) {
  const expected = messages.flatMap(({ role, toolCalls = [] }) =>
    role === 'tool' ? [] : [role, ...toolCalls.map(({ id }) => id)],
  );
  expect(messages.map(({ role, toolCallId }) => toolCallId ?? role)).toEqual(expected);
}

test('an agent calls tools until it answers, and waits for them or for its user', async () => {
  const loop = { turns: 2, toolRounds: 1, toolCalls: 2, toolDelay: '3s', thinkTime: '20s' };
  const { plan, turns } = await play({ ...SMALL, ...loop, systemTokens: 30 }, 2);
  const [first, , , last, other] = turns;

  expect(turns.slice(0, 4).map(rolesOf)).toEqual(['su', 'suatt', 'suattau', 'suattauatt']);
  expect(turns.slice(0, 4).map(({ thinkUs }) => thinkUs / 1e6)).toEqual([0, 3, 20, 3]);
  expect((await openOutline(plan)).graph(0).answer).toBe(1);
  expectPairedCalls(last);
  expect(words(last.messages[3].content)).toHaveLength(20);
  expect(last.messages.slice(0, 7)).toEqual(turns[2].messages);

  expect(first.tools.map(({ description }) => words(description).length)).toEqual([5, 5]);
  expect([other.tools, other.messages[0]]).toEqual([first.tools, first.messages[0]]);
  expect(other.messages[1]).not.toEqual(first.messages[1]);

  const [warmUp] = await turnsOf(plan, 1, -1);
  expect(warmUp.messages[1]).not.toEqual(first.messages[1]);
});

test('sub-agents start together with their own history, and their answers are the results', async () => {
  const fanOut = { turns: 1, toolRounds: 1, subagents: 2, subagentShare: '100%' };
  const { plan, turns } = await play({ ...SMALL, ...fanOut }, 1);
  const { steps } = (await openOutline(plan)).graph(0);

  expect(steps.map(({ after }) => after)).toEqual([[], [0], [1], [0], [3], [2, 4]]);
  expect(steps.map(({ depth }) => depth)).toEqual([0, 1, 1, 1, 1, 0]);
  expect(turns.map(rolesOf)).toEqual(['u', 'u', 'uat', 'u', 'uat', 'uatt']);
  expect(new Set(turns.map(({ messages }) => messages[0].content)).size).toBe(3);
  expect(words(turns[5].messages[3].content)).toHaveLength(40);
});

test('a summary replaces a full context, which no result can overfill', async () => {
  const compaction = { toolResultTokens: 400, compactAt: 1000, compactTo: 50, systemTokens: 30 };
  const { turns } = await play({ ...SMALL, ...compaction, turns: 1, toolRounds: 4 }, 1);

  expect(turns.map(rolesOf)).toEqual(['su', 'suat', 'suatat', 'suatatat', 'su', 'suat']);
  expect(turns.map(({ outputTokens }) => outputTokens)).toEqual([40, 40, 40, 50, 40, 40]);
  expect(turns[3].inputTokens).toBeLessThan(1050);
  expect(turns[4].messages[0]).toEqual(turns[0].messages[0]);
  expect(words(turns[4].messages[1].content)).toHaveLength(50);
});

test('any agent is a valid graph with valid histories, part-way or cut to fit', async () => {
  const settings = fc.record({
    toolRounds: fc.constantFrom(0, 2, 'uniform:0:3'),
    toolCalls: fc.constantFrom(1, 'uniform:1:3'),
    subagents: fc.constantFrom(0, 'uniform:0:2'),
    subagentDepth: fc.constantFrom(1, 2),
    outputTokens: fc.constantFrom(1, 40),
    compactAt: fc.constantFrom(undefined, 'exponential:400'),
    sessionStart: fc.constantFrom(undefined, '0%..100%'),
    contextLimit: fc.constantFrom(undefined, 350),
    history: fc.constantFrom('live', 'scripted'),
  });
  const isValid = async (drawn, seed) => {
    const compactTo = drawn.compactAt && 20;
    const options = {
      ...SMALL,
      ...drawn,
      compactTo,
      turns: 2,
      subagentShare: '50%',
      tooLong: 'cut',
    };
    const { plan, turns } = await play(options, 1, { seed, requests: 20 });
    checkSession((await openOutline(plan)).graph(0), String);
    turns.forEach(expectPairedCalls);
  };
  await fc.assert(fc.asyncProperty(settings, fc.nat(), isValid), { numRuns: 40, seed: 1 });
});

test('a session that is drawn too large ends within the limit on requests', async () => {
  const [part] = (await workloadOf(parseRunOptions({ toolRounds: 3, subagents: 8 }), {})).parts;
  const subagents = { ...part.agent.subagents, share: 1, depth: 16 };
  const script = agentDrawer(part, { ...part.agent, subagents }, 1)(1);

  expect(() => checkSession(script, String)).not.toThrow();
  expect(script.steps.length).toBeGreaterThan(10_000);
  expect(inputTokensOf(script, script.steps.at(-1))).toBeLessThan(5000);
});

test('with a tokenizer, lengths are those that the chat template gives', async () => {
  const chatTemplate = readFileSync(
    new URL('../real/tool-template.jinja', import.meta.url),
    'utf8',
  );
  const tokenizer = writeTokenizer(scratch(), { chatTemplate });
  const { count, renderChat } = await loadTokenizer(tokenizer);
  const options = { ...SMALL, tokenizer, systemTokens: 30, turns: 1, toolResultTokens: 200 };
  const { plan, turns } = await play(options, 1, { requests: 5 });
  const budget = contextBudget(plan, plan.workload.parts[0]);

  for (const { messages, tools, inputTokens } of turns) {
    const written = messages.map(({ role, content, toolCalls }) => ({
      role,
      content,
      tool_calls: toolCalls?.map(({ name, arguments: text }) => ({
        function: { name, arguments: JSON.parse(text) },
      })),
    }));
    const definitions = tools.map((tool) => ({ type: 'function', function: tool }));
    const ours = inputTokens + templateTokensOf(messages, budget);
    expect(Math.abs(ours / count(renderChat(written, definitions)) - 1)).toBeLessThan(0.02);
  }
});

test.for([
  [{ subagentShare: '5%' }, '--subagent-share has no effect without --subagents'],
  [{ compactTo: 10 }, '--compact-to has no effect without --compact-at'],
  [{ compactAt: 2500 }, 'take about 2,800 tokens'],
  [{ subagents: 10, subagentShare: '100%', subagentDepth: 3 }, 'the limit on the mean is 2,000'],
  [{ tools: 2, multiTurn: false }, 'An agent sends several requests'],
  [{ toolRounds: 30, contextLimit: 8000 }, 'Give a --compact-at'],
  [{ tools: 2, dataset: 'file' }, '--tools has no effect without synthetic prompts'],
])('refuses %j', async ([options, message]) => {
  const dataset = options.dataset && save('a.txt', 'Hello\n');
  const error = await prepare({ ...options, dataset }).catch((thrown) => thrown);
  expect(`${error.problem} ${error.fix}`).toContain(message);
});
