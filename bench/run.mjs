/** Measures load generators against a server that logs its true timing. See README.md beside this file. */
import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { modelFolder } from '../test/real/model.js';
import { CLIENTS } from './overhead/clients/catalog.mjs';
import { GROUP_NAMES, idealSeconds } from './overhead/loads.mjs';
import { openResults, readRuns } from './overhead/results-file.mjs';
import { estimateSeconds, scheduleTrials } from './overhead/schedule.mjs';
import { renderTables } from './overhead/tables.mjs';
import { runTrial } from './overhead/trial.mjs';
import { formatNumber } from './support/markdown.mjs';
import { PROJECT } from './support/paths.mjs';

const SPARE_SECONDS = { python: 240, other: 60 };

const list = (text) => text.split(',');

function positive(text) {
  if (Number.isFinite(Number(text)) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

function whole(text) {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

const count = (text) => positive(whole(text));

function readOptions() {
  const stamp = new Date().toISOString().replaceAll(':', '-');
  return new Command('npm run bench --')
    .description('Measure loadgen and its peers against a server that knows the true timings.')
    .option('--clients <names>', `any of ${CLIENTS.map(({ name }) => name).join(',')}`, list)
    .option('--loads <names>', `loads, or the groups ${GROUP_NAMES.join(',')}`, list)
    .option('--repeats <n>', 'runs of each client on each load', count, 3)
    .option('--python-repeats <n>', 'fewer runs for the Python peers; 0 leaves them out', whole)
    .option('--scale <factor>', "multiply each load's number of requests", positive, 1)
    .option('--requests <n>', 'use this number of requests in every load', count)
    .option(
      '--vllm-bench <file>',
      "a release build of vllm-bench (default: the one in vLLM's wheel)",
    )
    .option('--tokenizer <folder>', "a folder with tokenizer.json (default: SmolLM2's, downloaded)")
    .option('--client-core <n>', "the client's core", whole, 0)
    .option('--server-core <n>', 'the core of the server and of this script', whole, 1)
    .option(
      '--time-limit <seconds>',
      "for one run (default: the load's length, plus 60, or 240 for Python)",
      positive,
    )
    .option(
      '--out <file>',
      'add the runs to this JSON file',
      join(PROJECT, `artifacts/bench/${stamp}.json`),
    )
    .option('--keep', "keep every run's files, not only a failed run's")
    .option('--estimate', 'print the estimated time, and stop')
    .option('--table <files...>', 'print the tables of these results files, and stop')
    .parse()
    .opts();
}

/** A client that cannot be set up is reported in the results, and the others still run. */
async function setUpClients(trials, options) {
  const setups = new Map();
  for (const client of new Set(trials.map((trial) => trial.client))) {
    if (client.python) console.error(`Setting up ${client.name}; the first time takes minutes.`);
    const failed = (error) => ({ failure: `could not be set up: ${error.message.trim()}` });
    setups.set(client, await client.setUp(options).catch(failed));
  }
  return setups;
}

function progressLine({ figures, failure, folder }) {
  if (failure) return `FAILED: ${failure}${folder ? `; see ${folder}` : ''}`;
  const first = `first request at ${formatNumber(figures.firstRequestSeconds)} s`;
  if (figures.events === undefined) return first;
  const [cpu, mean, p99] = [
    figures.cpuPerEventUs,
    figures.ttftErrorMeanMs,
    figures.ttftErrorP99Ms,
  ].map(formatNumber);
  return `${cpu} µs per event, TTFT error ${mean} ms (p99 ${p99}), ${first}`;
}

async function runTrials(trials, options) {
  const results = openResults(options.out);
  const setups = await setUpClients(trials, options);
  const needsTokenizer = trials.some(
    ({ client, load }) => client.needsTokenizer || load.startupOnly,
  );
  const tokenizer = needsTokenizer
    ? resolve(options.tokenizer ?? (await modelFolder()))
    : undefined;
  // This script wakes to sample memory, and must not do so on the client's core.
  execFileSync('taskset', ['-a', '-p', '-c', `${options.serverCore}`, `${process.pid}`]);

  for (const [index, { client, load }] of trials.entries()) {
    const setup = setups.get(client);
    const seed =
      1 +
      results.runs.filter((run) => run.client === client.name && run.load.name === load.name)
        .length;
    const spareSeconds = client.python ? SPARE_SECONDS.python : SPARE_SECONDS.other;
    const timeLimitMs = 1000 * (options.timeLimit ?? Math.ceil(idealSeconds(load)) + spareSeconds);
    const outcome = setup.failure
      ? setup
      : await runTrial(client, { load, seed, tokenizer, setup }, { ...options, timeLimitMs });

    const { figures, failure } = outcome;
    results.add({ client: client.name, version: setup.version, load, seed, figures, failure });
    console.error(
      `[${index + 1}/${trials.length}] ${load.name}, ${client.name}: ${progressLine(outcome)}`,
    );
    if (failure) process.exitCode = 1;
  }
  return results.runs;
}

async function main() {
  const options = readOptions();
  if (options.table) return console.log(renderTables(options.table.flatMap(readRuns)));

  const trials = scheduleTrials(options);
  const minutes = trials.reduce((sum, trial) => sum + estimateSeconds(trial), 0) / 60;
  console.error(
    `${trials.length} runs, about ${formatNumber(minutes)} minutes on an idle machine.`,
  );
  if (options.estimate) return;

  if (process.platform !== 'linux' || availableParallelism() < 2) {
    throw new Error(
      'The benchmark needs Linux and two cores: one for the client, one for the server.',
    );
  }
  console.error(`Results go to ${options.out}`);
  console.log(renderTables(await runTrials(trials, options)));
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
