import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, onTestFinished, vi } from 'vitest';
import { parseRunOptions } from '../../src/options/parse.js';
import { workloadOf } from '../../src/options/workload.js';
import { openOutline, openWorkload } from '../../src/workload/open.js';
import { prepareWorkload } from '../../src/workload/prepare.js';
import { scratch } from '../support/cli.js';

/** Gives each test of the file its own empty caches. */
export function isolateCaches() {
  beforeEach(() => {
    for (const name of ['LOADGEN_CACHE', 'HF_HOME', 'TMPDIR']) vi.stubEnv(name, scratch());
  });
  afterEach(() => vi.unstubAllEnvs());
}

export function save(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

export const jsonl = (rows) => `${rows.map((row) => JSON.stringify(row)).join('\n')}\n`;
export const words = (text) => text.split(/\s+/).filter(Boolean);

const OPEN_ENDED = {
  ...{ kind: 'closed', rate: null, rateCounts: 'requests', arrival: 'poisson', burstiness: 1 },
  ...{ stages: [], onOff: null, requests: null, durationMs: null },
};

/** Reads and prepares a workload, with as much of a plan around it as that needs. */
export async function prepare(options, { seed = 7, models = ['m'], server = null, ...load } = {}) {
  const shares = models.map((it) => (typeof it === 'string' ? { name: it, weight: null } : it));
  const unprepared = {
    seed,
    server,
    target: { backend: 'openai-chat', models: shares },
    load: { ...OPEN_ENDED, ...load },
    workload: await workloadOf(parseRunOptions(options), {}),
  };
  const reported = { notes: [], findings: [] };
  const plan = await prepareWorkload(unprepared, {
    note: (message) => reported.notes.push(message),
    warn: (finding) => reported.findings.push(finding),
    status: () => {},
  });
  return { plan, ...reported };
}

/** Every turn of some conversations as a worker would build them, with their `startUs`. */
export async function turnsOf(plan, count, first = 0) {
  const copy = JSON.parse(JSON.stringify(plan));
  const [workload, outline] = [await openWorkload(copy), await openOutline(copy)];
  onTestFinished(() => workload.close());
  const turns = [];
  for (let index = first; index < first + count; index++) {
    const startUs = outline.startUs(index);
    if (plan.workload.timed && startUs === null) break;
    const conversation = await workload.conversation(index);
    const replies = [];
    for (let turn = 0; turn < outline.turns(index); turn++) {
      const { workload: name } = conversation;
      const thinkUs = outline.graph(index).steps[turn].pauseUs;
      turns.push({ ...conversation.turn(turn, replies), startUs, thinkUs, workload: name });
      replies.push({ role: 'assistant', content: `reply ${index} ${turn}` });
    }
  }
  return turns;
}

/** Prepares a workload and builds its first conversations. */
export async function play(options, count, settings = {}) {
  const prepared = await prepare(options, settings);
  return { ...prepared, turns: await turnsOf(prepared.plan, count) };
}
