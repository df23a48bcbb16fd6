/**
 * How near the budgeted search of `loadgen tune` comes to the best of a whole grid.
 * Usage: npm run bench:tune [-- --seeds 5 --parallel 5]
 */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { formatNumber, markdownTable } from './support/markdown.mjs';
import { LOADGEN } from './support/paths.mjs';
import { mapConcurrently, studyResult } from './support/study.mjs';

/**
 * A larger batch serves more until it outgrows KV memory or the step's token budget, so few
 * settings are near the best. Steps are slow, to keep the client idle.
 */
const SPACE = {
  batch: [2, 4, 6, 8, 12, 16],
  step: [16, 32, 64, 128, 256],
  kv: [192, 288, 432, 648],
};
const SIMULATOR = [
  ...['sim', '--port={port}', '--context=128', '--block-size=4'],
  ...['--step-time=20ms', '--batch-cost=25ms', '--prefill-cost=500us'],
  ...['--max-batch={batch}', '--step-tokens={step}', '--kv-tokens={kv}'],
];
const RUN = {
  'max-concurrency': 16,
  'input-tokens': 32,
  'output-tokens': 8,
  duration: '6s',
  workers: 1,
};

const folder = mkdtempSync(join(tmpdir(), 'loadgen-tune-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

function tune({ name, seed, ...fields }) {
  const file = join(folder, `${name}.json`);
  const server = { start: [process.execPath, LOADGEN, ...SIMULATOR] };
  writeFileSync(
    file,
    JSON.stringify({
      server,
      run: RUN,
      objective: 'throughput',
      constraints: ['tpot.p90=125ms'],
      ...fields,
    }),
  );
  return studyResult(['tune', file, '--seed', seed]);
}

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { seeds: text('5'), parallel: text('5') } });
const size = Object.values(SPACE).reduce((product, list) => product * list.length, 1);
// The grid is run in slices, side by side.
const slices = SPACE.kv.map((kv) => ({
  name: `grid-${kv}`,
  seed: 0,
  search: 'grid',
  space: { ...SPACE, kv: [kv] },
}));
const searches = Array.from({ length: Number(values.seeds) }, (_, index) => ({
  name: `search-${index}`,
  seed: index + 1,
  space: SPACE,
  budget: { trials: size / 5 },
}));
const results = await mapConcurrently([...slices, ...searches], Number(values.parallel), tune);

const grid = results.slice(0, slices.length).flatMap(({ ranking }) => ranking);
const feasible = grid.filter((one) => one.feasible).sort((one, other) => other.value - one.value);
const [best] = feasible;
const label = (settings) =>
  Object.entries(settings)
    .map((pair) => pair.join('='))
    .join(' ');
const rows = results.slice(slices.length).map(({ seed, winner, trials }) => {
  const inGrid = grid.find(({ settings }) => label(settings) === label(winner.settings));
  const share = inGrid.feasible
    ? `${formatNumber((100 * inGrid.value) / best.value)}%`
    : 'missed the SLO there';
  return [
    seed,
    `${trials.length} of ${size}`,
    label(winner.settings),
    formatNumber(inGrid.value),
    share,
  ];
});
console.log(
  markdownTable(
    ['Seed', 'Trials', 'Winner', 'Its tokens/s in the grid', "Share of the grid's best"],
    rows,
  ),
);
const near = feasible.filter(({ value }) => value >= best.value * 0.95).length;
console.log(
  `\nThe grid's best is ${label(best.settings)}, at ${formatNumber(best.value)} tokens/s.`,
);
console.log(
  `Of its ${grid.length} settings, ${feasible.length} keep the SLO, and ${near} of those are within 5% of the best.`,
);
console.log(
  `The client distorted ${grid.filter(({ trustworthy }) => !trustworthy).length} of its trials.`,
);
