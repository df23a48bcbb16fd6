/** Small recordings in each format, and a way to see the graph that one becomes. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openOutline } from '../../../src/workload/open.js';
import { scratch } from '../../support/cli.js';
import { jsonl, play, save } from '../harness.js';

export const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);
export const said = (turn) => turn.messages.map(({ role, content }) => `${role}: ${content}`);
export const user = (content) => ({ role: 'user', content });

export function saveFolder(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** `waits` has each step of the first session as `[prerequisites, pause in ms]`. */
export async function replay(rows, options = {}, sessions = 1) {
  const dataset = save('recording.jsonl', Array.isArray(rows) ? jsonl(rows) : rows);
  const played = await play({ dataset, datasetOrder: 'file', ...options }, sessions);
  const graph = (await openOutline(played.plan)).graph(0);
  const waits = graph.steps.map(({ after, pauseUs }) => [after, pauseUs / 1000]);
  return { ...played, graph, waits };
}

/** A request of a WEKA trace whose blocks have 16 tokens. It ends in 5 tokens that no id covers. */
export function wekaRequest(t, hash_ids, more = {}) {
  return { t, type: 'n', in: hash_ids.length * 16 + 5, out: 6, api_time: 1, hash_ids, ...more };
}

export function wekaTrace(requests, more = {}) {
  return { id: 'a', block_size: 16, tool_tokens: 20, system_tokens: 12, requests, ...more };
}
