/** A real, weak model must raise no false alarm, and faults that are planted in front of it must. */
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startGateway } from './gateway.js';
import { startLlama } from './llama-server.js';
import { loadgen } from './loadgen.js';

const RUNS = 10;

const server = await startLlama(['--ctx-size', 2048, '--parallel', 4]);
after(server.stop);

const LOAD = [
  ...['--requests', 12, '--max-concurrency', 4, '--input-tokens', 8, '--output-tokens', 24],
  ...['--check-answers', '--check-share', '100%', '--slo', 'wrong_answers=0%', '--json'],
  ...['--no-preflight', '--model', server.model],
];

async function checked(t, folder, args) {
  const { code, stdout, stderr } = await loadgen([...args, ...LOAD, '--out', folder]);
  assert.notEqual(stdout, '', stderr);
  const { answers, verdict, requests } = JSON.parse(stdout);
  t.diagnostic(JSON.stringify(answers));
  return {
    code,
    answers,
    requests,
    alarm: verdict.findings.find((it) => it.code === 'bad-answers'),
  };
}

for (let run = 1; run <= RUNS; run++) {
  const length = run % 3 === 0 ? '--no-ignore-eos' : '--ignore-eos';
  test(`run ${run}, with ${length}, raises no alarm`, async (t) => {
    const { code, answers, requests, alarm } = await checked(t, `run-${run}`, [
      '--url',
      server.url,
      length,
    ]);
    assert.deepEqual([code, alarm], [0, undefined]);
    assert.ok(answers.checked + answers.unanswered >= requests.succeeded);
  });
}

test('a gateway that swaps replies under load is found', async (t) => {
  let previous = null;
  const swap = (body, open) => {
    const sent = open > 1 ? (previous ?? body) : body;
    previous = body;
    return sent;
  };
  const gateway = await startGateway(server.url, { rewrite: swap });
  t.after(gateway.stop);
  const { code, answers, alarm } = await checked(t, 'swapped', ['--url', gateway.url]);
  assert.equal(code, 3);
  assert.ok(answers.foreign > 0, alarm?.message);
});
