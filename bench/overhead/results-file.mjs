import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { cpus, release, totalmem } from 'node:os';
import { dirname } from 'node:path';

const FORMAT = 1;

function describeMachine() {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${cpus().length} cores of ${cpus()[0].model}, ${memory}, Linux ${release()}, Node ${process.version}`;
}

export function readRuns(file) {
  let content;
  try {
    content = JSON.parse(readFileSync(file, 'utf8'));
  } catch (error) {
    throw new Error(`Cannot read the results in ${file}: ${error.message}`);
  }
  if (content?.format !== FORMAT || !Array.isArray(content.runs)) {
    throw new Error(`${file} is not a results file of format ${FORMAT}. Name another file.`);
  }
  return content.runs;
}

/** Adds runs to a file one by one, so that an interrupted benchmark keeps what it measured. */
export function openResults(file) {
  const runs = existsSync(file) ? readRuns(file) : [];
  mkdirSync(dirname(file), { recursive: true });

  function add(run) {
    runs.push({ at: new Date().toISOString(), machine: describeMachine(), ...run });
    writeFileSync(`${file}.new`, JSON.stringify({ format: FORMAT, runs }, null, 1));
    renameSync(`${file}.new`, file);
  }
  return { runs, add };
}
