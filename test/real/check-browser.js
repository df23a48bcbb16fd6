// Opens every kind of page in Chromium: runs, sweeps, capacity searches, a tuning and comparisons.
// Arguments name the pages to make; a comparison needs its sides from this or an earlier check.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { startSimulator } from '../../dist/src/sim/launch.js';
import { CLI, loadgen } from './loadgen.js';
import { CACHE } from './setup.js';

const FOLDER = join(CACHE, 'browser');
const MARKUP = '<img src=x onerror="console.error(1)"></script>';
const BROWSERS = ['/usr/bin/chromium', '/usr/bin/chromium-browser', '/usr/bin/google-chrome'];

const RUNS = {
  healthy: {
    server: ['--prefill-cost', '20us'],
    load: '--rate 20 --duration 20 --input-tokens uniform:100:2000 --output-tokens 32 --server-metrics /metrics --goodput ttft=250ms --gpus 1 --gpu-price 2',
    charts: 13,
  },
  overloaded: {
    server: ['--ttft', '100ms', '--itl', '10ms', '--slots', '8', '--fault', 'http-503=3%'],
    load: '--rate 80 --max-concurrency 60 --duration 8 --drain 2 --output-tokens 11 --slo ttft.p99=500ms',
    charts: 10,
  },
  staged: {
    server: ['--ttft', '50ms', '--itl', '10ms', '--slots', '6'],
    load: '--stage 3s:15 --stage 3s:50 --stage 4s:15 --output-tokens 11 --slo ttft.p90=300ms --slo tpot.p99=20ms --slo errors=1% --label Burst',
    charts: 10,
  },
  tenants: {
    server: ['--ttft', '50ms', '--itl', '10ms', '--slots', '6'],
    load: `--output-tokens 11 --workloads ${JSON.stringify({
      '<img/src=x>': { rate: 8, slo: ['ttft.p90=300ms', 'tpot.p90=20ms'] },
      big: { stage: ['4s:10,name=calm', '3s:55,name=burst', '8s:10,name=after'] },
    })}`,
    charts: 13,
  },
  failed: {
    server: ['--fault', 'http-500', '--model', MARKUP],
    load: '--rate 30 --duration 3 --no-preflight',
    charts: 3,
  },
};

const L40S = ['--step-time', '12ms', '--batch-cost', '6ms', '--max-batch', '16'];
const H100 = ['--step-time', '3ms', '--batch-cost', '7ms', '--max-batch', '32'];
const LENGTHS = '--input-tokens 64 --output-tokens 16 --workers 1';
const SWEEP = `sweep --max-concurrency 1..32 --duration 2 ${LENGTHS} --slo ttft.p90=250ms`;
const CAPACITY = `capacity --arrival constant --duration 2 --precision 15% --min-rate 20 ${LENGTHS} --slo ttft.p90=250ms --slo tpot.p90=60ms`;

const STUDIES = {
  'sweep-l40s': { server: L40S, load: `${SWEEP} --label L40S --gpus 2 --gpu-price 0.9`, charts: 5 },
  'sweep-h100': { server: H100, load: `${SWEEP} --label H100 --gpus 1 --gpu-price 3`, charts: 5 },
  'capacity-l40s': { server: L40S, load: `${CAPACITY} --gpus 2 --gpu-price 0.9`, charts: 2 },
  'capacity-h100': { server: H100, load: `${CAPACITY} --gpus 1 --gpu-price 3`, charts: 2 },
};

const TUNE_FILE = {
  format: 1,
  server: { start: [process.execPath, CLI, 'sim', '--port={port}', '--max-batch={batch}'] },
  space: { batch: [2, 4, 16] },
  run: { 'max-concurrency': 8, duration: 2, 'output-tokens': 16, workers: 1, label: MARKUP },
  objective: 'throughput',
};

const COMPARISONS = {
  comparison: { sides: ['healthy', 'overloaded'], charts: 4 },
  sweeps: { sides: ['sweep-l40s', 'sweep-h100'], charts: 2 },
  capacities: { sides: ['capacity-l40s', 'capacity-h100'], charts: 2 },
};

/** A shown number must be the stored one, to the digits that are shown. */
function assertShown(text, value, what) {
  const digits = /[\d,]+(?:\.(\d+))?/.exec(text);
  const error = Math.abs(Number(digits[0].replaceAll(',', '')) - value);
  assert.ok(error <= 0.5001 * 10 ** -(digits[1]?.length ?? 0), `${what}: ${text} is not ${value}`);
}

async function checkFigures(page, { requests, throughput, latency_ms }) {
  const tile = (label) => page.locator(`.figures dt:text-is("${label}") + dd`).innerText();
  assertShown(await tile('Succeeded'), requests.succeeded, 'successes');
  if (requests.succeeded === 0)
    return assertShown(await tile('Failed'), requests.failed, 'failures');
  assertShown(await tile('Requests/s'), throughput.requests_per_s, 'requests/s');
  assertShown(await tile('Output tokens/s'), throughput.output_tokens_per_s, 'tokens/s');

  const lines = await page.locator('table:has-text("Latency (ms)") tr').allInnerTexts();
  const [header, ...rows] = lines.map((line) => line.split('\t'));
  assert.equal(rows.length, Object.keys(latency_ms).filter((name) => !/^ttfa/.test(name)).length);
  for (const [metric, ...cells] of rows) {
    for (const [column, cell] of cells.entries()) {
      const name = header[column + 1].replace('samples', 'count');
      assertShown(cell, latency_ms[metric][name], `${metric}.${name}`);
    }
  }
}

/** Runs in the page. Axes are grey, so only a series gives strongly coloured pixels. */
function colouredPixels(canvases) {
  return canvases.map((canvas) => {
    const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
      const [red, green, blue, alpha] = data.subarray(at, at + 4);
      if (alpha > 100 && Math.max(red, green, blue) - Math.min(red, green, blue) > 80) count++;
    }
    return count;
  });
}

async function checkPage(browser, name, path, charts, summary) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 860 } });
  const url = pathToFileURL(path).href;
  const problems = [];
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('request', (request) => request.url() !== url && problems.push(request.url()));
  await page.goto(url);

  const pixels = await page.locator('figure canvas').evaluateAll(colouredPixels);
  assert.equal(pixels.length, charts);
  assert.ok(
    pixels.every((count) => count > 50),
    `an empty chart: ${pixels}`,
  );
  assert.match(await page.locator('h1').innerText(), /SIMULATED/);
  assert.equal(await page.locator('img').count(), 0);
  if (summary) await checkFigures(page, summary);

  await page.screenshot({ path: join(FOLDER, `${name}-top.png`) });
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(FOLDER, `${name}-${colorScheme}.png`), fullPage: true });
  }
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByText('Save PNG').first().click(),
  ]);
  await download.saveAs(join(FOLDER, `${name}-saved.png`));
  assert.match(download.suggestedFilename(), /^simulated-.*\.png$/);
  await page.pdf({ path: join(FOLDER, `${name}.pdf`) });
  assert.deepEqual(problems, []);
  console.log(`${name}: ${charts} charts drawn, no error and no request`);
}

const executablePath = process.env.CHROMIUM ?? BROWSERS.find(existsSync);
if (executablePath === undefined) {
  console.error(
    'Not checked: no Chromium was found. Install it (apt-get install chromium), or set CHROMIUM.',
  );
  process.exit(1);
}

async function makeWithSimulator(folder, { server, load }) {
  const simulator = await startSimulator(server);
  try {
    await loadgen([...load.split(' '), '--url', simulator.url, '--out', folder]);
  } finally {
    await simulator.stop();
  }
}

/** Writes `report.html` into a new folder. */
async function makePage(folder, page) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  if (page.sides) {
    const sides = page.sides.map((side) => join(FOLDER, side));
    const { stdout } = await loadgen(['compare', ...sides, '--format', 'html']);
    writeFileSync(join(folder, 'report.html'), stdout);
  } else if (page.tuneFile) {
    writeFileSync(`${folder}.json`, JSON.stringify(page.tuneFile));
    await loadgen(['tune', `${folder}.json`, '--out', folder]);
  } else {
    await makeWithSimulator(folder, page);
  }
}

const PAGES = { ...RUNS, ...STUDIES, tune: { tuneFile: TUNE_FILE, charts: 1 }, ...COMPARISONS };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PAGES);
for (const name of names) {
  assert.ok(Object.hasOwn(PAGES, name), `The pages are ${Object.keys(PAGES).join(', ')}.`);
  await makePage(join(FOLDER, name), PAGES[name]);
}

const browser = await chromium.launch({ executablePath });
try {
  for (const name of names) {
    const folder = join(FOLDER, name);
    const summary = RUNS[name] && JSON.parse(readFileSync(join(folder, 'summary.json'), 'utf8'));
    await checkPage(browser, name, join(folder, 'report.html'), PAGES[name].charts, summary);
  }
} finally {
  await browser.close();
}
console.log(`Screenshots are in ${FOLDER}`);
