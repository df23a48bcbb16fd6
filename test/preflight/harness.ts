/** Runs preflight in this process, from the options of a run. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { makePlan } from '../../src/options/make-plan.js';
import { chooseModel, examineServer } from '../../src/preflight/examine.js';
import { probeTurn } from '../../src/preflight/probes/probe-turn.js';
import { probeWorkload } from '../../src/preflight/probes/workload-probe.js';

export function listener(statuses = []) {
  const heard = { notes: [], findings: [], statuses };
  const notifier = {
    note: (message) => heard.notes.push(message),
    warn: (finding) => heard.findings.push(finding),
    status: (message) => statuses.push(message),
  };
  return { ...heard, notifier };
}

/** Gives the `plan`, with the `notes`, `findings` and `statuses` that were heard. */
export async function examine(options, { statuses, ...given } = {}) {
  const { notifier, ...heard } = listener(statuses);
  const settings = { notifier, waitMs: 0, verbose: false, ...given };
  const { plan, secrets } = await makePlan(options);
  return { ...heard, secrets, settings, plan: await examineServer(plan, secrets, settings) };
}

/** What preflight throws. */
export function failure(options, settings = {}) {
  const passed = () => Promise.reject(new Error('Preflight passed.'));
  return examine(options, settings).then(passed, (error) => error);
}

export async function choose(options, waitMs = 0) {
  const { plan, secrets } = await makePlan(options);
  return chooseModel(plan, secrets, { notifier: listener().notifier, waitMs, verbose: false });
}

/** Preflight, and then the probe of a workload with these lengths. */
export async function probeWith(options, words, outputTokens) {
  const { plan, secrets, settings } = await examine(options);
  const turn = probeTurn('demo', 'word '.repeat(words), outputTokens);
  await probeWorkload(plan, secrets, { ...turn, inputTokens: words }, settings);
}

/** A loopback port that was ours a moment ago. */
export async function closedUrl() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `http://127.0.0.1:${port}`;
}
