/** Preloaded into a run: blocks each worker thread for BLOCK_MS, with RUN_MS between. */
if (!require('node:worker_threads').isMainThread) {
  const block = () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(process.env.BLOCK_MS));
    setTimeout(block, Number(process.env.RUN_MS)).unref();
  };
  setTimeout(block, 500).unref();
}
