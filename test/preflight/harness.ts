/** Runs preflight in this process, from the options of a run. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { makePlan } from '../../src/options/make-plan.js';
import { chooseModel, runPreflight } from '../../src/preflight/preflight.js';
import { probeTurn } from '../../src/preflight/probes/probe-turn.js';
import { probeWorkload } from '../../src/preflight/probes/workload-probes.js';
import { prepareRun } from '../../src/run/prepare.js';
import { scratch } from '../support/cli.js';

export function recordingNotifier(statuses = []) {
  const notified = { notes: [], findings: [], statuses };
  const notifier = {
    note: (message) => notified.notes.push(message),
    warn: (finding) => notified.findings.push(finding),
    status: (message) => statuses.push(message),
  };
  return { ...notified, notifier };
}

/** Returns the `plan`, with the `notes`, `findings` and `statuses` that were notified. */
export async function preflight(options, { statuses, ...given } = {}) {
  const { notifier, ...notified } = recordingNotifier(statuses);
  const settings = { notifier, waitMs: 0, verbose: false, ...given };
  const { plan, secrets } = await makePlan(options);
  return { ...notified, secrets, settings, plan: await runPreflight(plan, secrets, settings) };
}

/** What preflight throws. */
export function failure(options, settings = {}) {
  const passed = () => Promise.reject(new Error('Preflight passed.'));
  return preflight(options, settings).then(passed, (error) => error);
}

export async function choose(options, waitMs = 0) {
  const { plan, secrets } = await makePlan(options);
  return chooseModel(plan, secrets, {
    notifier: recordingNotifier().notifier,
    waitMs,
    verbose: false,
  });
}

/** Preflight, and then the probe of a workload with these lengths. */
export async function probeWith(options, words, outputTokens) {
  const { plan, secrets, settings } = await preflight(options);
  const turn = probeTurn('demo', 'word '.repeat(words), outputTokens);
  await probeWorkload(
    plan,
    secrets,
    { typical: { ...turn, inputTokens: words }, extremes: null },
    settings,
  );
}

/** Everything that a run does before its load. Returns the `plan` and `findings`, or the error. */
export function prepare(options) {
  const { notifier, findings } = recordingNotifier();
  return prepareRun(
    { seed: 1, requests: 50, out: join(scratch(), 'run'), ...options },
    { notifier },
  ).then(
    ({ plan }) => ({ plan, findings }),
    (error) => error,
  );
}

/** The URL of a loopback port that has just been closed. */
export async function closedUrl() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `http://127.0.0.1:${port}`;
}
