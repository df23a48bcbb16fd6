import fc from 'fast-check';
import { expect, test } from 'vitest';
import { graphOf, startedPartWay } from '../../src/workload/sessions/graph.js';
import { inlineMessage, inputTokensOf } from '../../src/workload/sessions/script.js';
import {
  checkSession,
  inDependencyOrder,
  SESSION_LIMITS,
} from '../../src/workload/sessions/validate.js';

const nodes = (links) =>
  links.map(([id, ...after], line) => ({ id, after, where: `a.jsonl, line ${line + 1}` }));
const step = (fields) => ({ upTo: 1, outputTokens: 1, from: 0, cutTo: null, ...fields });

test('orders any acyclic graph so that parents come first', () => {
  const graphs = fc.array(fc.tuple(fc.array(fc.nat(), { maxLength: 3 }), fc.nat()));
  const property = fc.property(graphs, (drawn) => {
    const links = drawn
      .map(([picks, place], id) => ({
        place,
        link: [id, ...picks.filter(() => id > 0).map((pick) => pick % id)],
      }))
      .sort((one, other) => one.place - other.place);
    const ordered = inDependencyOrder(nodes(links.map(({ link }) => link.map(String))));

    const ids = ordered.map(({ id }) => id);
    expect(ids).toHaveLength(drawn.length);
    for (const [place, { after }] of ordered.entries()) {
      expect(ids.slice(0, place)).toEqual(expect.arrayContaining(after));
    }
  });
  fc.assert(property, { seed: 1 });
});

test('orders a chain of 50,000 that is listed backwards', () => {
  const links = Array.from({ length: 50_000 }, (_, id) => [`${id}`, `${id + 1}`]);
  expect(inDependencyOrder(nodes([...links, ['50000']])).at(-1).id).toBe('0');
});

test.each([
  [
    [['a'], ['b', 'c'], ['c', 'b']],
    'line 2: "b" depends on itself.\nThe cycle is "b" -> "c" -> "b"',
  ],
  [[['a', 'a']], 'line 1: "a" depends on itself'],
  [[['a'], ['b', 'x']], 'line 2: "b" depends on "x", which is missing'],
  [[['a'], ['a']], 'line 2: the id "a" is used twice'],
])('refuses the links %j with their line', (links, message) => {
  expect(() => inDependencyOrder(nodes(links))).toThrow(message);
});

test.each([
  [
    'step 20000: the session has more than 20,000 requests',
    Array(SESSION_LIMITS.steps + 1).fill({}),
  ],
  ['step 1: the session has more than 16 levels', [{ depth: 16 }, { depth: 17 }]],
  ['step 1001: the session has more than 1,000', [{}, ...Array(1001).fill({ after: [0] })]],
  ['step 1: a request waits for one that does not come before', [{}, { after: [1] }]],
  ['step 1: a pause is not a time', [{}, { pauseMs: Number.NaN }]],
])('refuses a script: %s', (message, steps) => {
  expect(() => checkSession({ steps: steps.map(step) }, (at) => `step ${at}`)).toThrow(message);
});

test('a step sends its last message and the ancestors of that message', () => {
  const message = (tokens, parent) => ({
    ...inlineMessage({ role: 'user', content: 'x' }, tokens),
    parent,
  });
  const messages = [message(1), message(10), message(100, 0), message(1000, null), message(5)];

  const lengths = [2, 3, 5].map((upTo) => inputTokensOf({ messages }, step({ upTo })));
  expect(lengths).toEqual([11, 101, 1005]);
});

const PART = { thinkMs: { kind: 'fixed', mean: 2 }, history: 'scripted' };

test("a chat's answer is its first reply that no tool result follows", () => {
  const roles = ['user', 'assistant', 'tool', 'assistant', 'user'];
  const messages = roles.map((role) => ({ role, tokens: 10 }));
  const graph = graphOf({ messages, steps: [1, 3, 5].map((upTo) => step({ upTo })) }, PART, 1, 0);

  expect(graph.answer).toBe(1);
  expect(graph.steps.map(({ historyTokens }) => historyTokens)).toEqual([0, 10, 30]);
});

test('a session that starts part-way keeps its later joins and the gaps between recorded times', () => {
  const steps = [[], [0], [0], [1], [2, 3]].map((after, turn) =>
    step({ after, notBeforeMs: turn * 10 }),
  );
  const script = startedPartWay({ messages: [{ role: 'user', tokens: 1 }], steps }, 0.4);

  expect(graphOf(script, PART, 1, 0).steps).toMatchObject([
    { after: [], notBeforeUs: 0 },
    { after: [], notBeforeUs: 10_000, pauseUs: 2000 },
    { after: [0, 1], notBeforeUs: 20_000 },
  ]);
});
