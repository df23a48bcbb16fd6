import { aiperf } from './aiperf.mjs';
import { floor } from './floor.mjs';
import { guidellm } from './guidellm.mjs';
import { inferencePerf } from './inference-perf.mjs';
import { loadgen, loadgenUser } from './loadgen.mjs';
import { vllm, vllmBench } from './vllm.mjs';

/**
 * A client has three steps:
 * - `setUp(options)` installs or finds it, and gives its `version` and what else it needs later.
 * - `command(job)` gives `{ program, args, env }`. A job is `{ load, server, folder, seed,
 *   tokenizer, setup }`.
 * - `read(job, stdout)` gives `{ rows }`, one per successful request. A row has the request's `key`
 *   or `serial`, `ttftMs` and `tpotMs`, and where known `gapsMs`, `dueMs`, `sendLagMs` and `boundMs`.
 *
 * `overheadSeconds` is its expected start-up and exit time, used only to estimate the total time.
 */
export const CLIENTS = [
  loadgen,
  floor,
  loadgenUser,
  vllmBench,
  aiperf,
  guidellm,
  inferencePerf,
  vllm,
];
