import { percentile } from '../support/statistics.mjs';

/** The repeats of one client on one load. */
function makeCell(runs) {
  const measured = runs.filter((run) => run.figures).map((run) => run.figures);
  const values = (figure) => measured.map((figures) => figures[figure]).filter(Number.isFinite);
  return {
    load: runs[0].load,
    client: runs[0].client,
    runs,
    measured,
    values,
    median: (figure) => percentile(values(figure), 50),
  };
}

/** Runs of one name but of different sizes or settings are never pooled. */
export function groupIntoCells(runs) {
  const groups = new Map();
  for (const run of runs) {
    const key = JSON.stringify([run.client, run.load]);
    groups.set(key, [...(groups.get(key) ?? []), run]);
  }
  return [...groups.values()].map(makeCell);
}
