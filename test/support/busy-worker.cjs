/** Preloaded into a run: keeps each worker's event loop from ever being idle. */
if (!require('node:worker_threads').isMainThread) {
  const rest = new Int32Array(new SharedArrayBuffer(4));
  const turn = () => {
    Atomics.wait(rest, 0, 0, 0.5);
    setImmediate(turn);
  };
  turn();
}
