import fc from 'fast-check';
import { expect, test } from 'vitest';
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
