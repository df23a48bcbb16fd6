import { printNotice } from './print.js';

const EXIT_CODES = { SIGINT: 130, SIGTERM: 143, SIGHUP: 129 } as const;
/** npm and some terminals deliver one Ctrl-C twice. */
const DUPLICATE_WINDOW_MS = 50;

/**
 * Runs work that a signal stops gracefully; a second signal exits at once. After a signal the exit
 * code is the signal's, whatever the work set or threw.
 */
export async function withInterrupts(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  let firstMs = 0;
  const onSignal = (name: keyof typeof EXIT_CODES): void => {
    if (controller.signal.aborted) {
      if (performance.now() - firstMs > DUPLICATE_WINDOW_MS) process.exit(EXIT_CODES[name]);
      return;
    }
    firstMs = performance.now();
    printNotice(`\n${name}: stopping, and keeping any results. A second signal exits at once.`);
    controller.abort(name);
  };

  const names = Object.keys(EXIT_CODES);
  for (const name of names) process.on(name, onSignal);
  try {
    await work(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
  } finally {
    for (const name of names) process.off(name, onSignal);
  }
  if (controller.signal.aborted) {
    process.exitCode = EXIT_CODES[controller.signal.reason as keyof typeof EXIT_CODES];
  }
}
