/** The thread behind `ThreadedBuilder`. */

import { on } from 'node:events';
import { setPriority } from 'node:os';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { loadBackend } from '../src/backends/load.js';
import { errorMessage } from '../src/core/errors.js';
import { sendsMedia } from '../src/workload/media/carried.js';
import { openWorkload } from '../src/workload/open.js';
import {
  type BuilderSettings,
  DirectBuilder,
  loadTenants,
  type PreparedRequest,
} from './request-builder.js';
import { type BuilderAnswer, type BuilderCommand, ignoresPrompt } from './threaded-builder.js';

/** On a shared core, a worker that has bytes to send or read goes first. */
const NICENESS = 5;

function lowerPriority(): void {
  try {
    // Elsewhere this would set the priority of the whole process.
    if (process.platform === 'linux') setPriority(NICENESS);
  } catch {
    // The priority is lower already.
  }
}

function answer(port: MessagePort, prepared: PreparedRequest, keepsText: boolean): void {
  const { request } = prepared;
  const body = 'body' in request ? request.body : null;
  // A small body shares its memory with others, and is copied instead.
  const isOwn = body !== null && body.byteLength === body.buffer.byteLength;
  const verbatim = prepared.turn.verbatim && { ...prepared.turn.verbatim, text: '' };
  const turn = keepsText
    ? prepared.turn
    : { ...prepared.turn, messages: [], tools: undefined, prompt: '', verbatim };
  port.postMessage({ ...prepared, turn }, isOwn ? [body.buffer as ArrayBuffer] : []);
}

async function serve(settings: BuilderSettings, port: MessagePort): Promise<void> {
  const { plan, secrets } = settings;
  const backend = await loadBackend(plan.target, secrets);
  const keepsText = !ignoresPrompt(plan, backend);
  const workload = await openWorkload(plan, !keepsText && !sendsMedia(plan));
  const builder = new DirectBuilder(settings, backend, workload, await loadTenants(settings));
  // Media can take a third of a core, which a low priority would not get on a busy host.
  if (!sendsMedia(plan)) lowerPriority();

  for await (const [command] of on(port, 'message') as AsyncIterable<[BuilderCommand]>) {
    if (command.kind === 'forget') {
      builder.forget(command.conversation);
      continue;
    }
    try {
      const { conversation, turn, replies } = command;
      answer(port, await builder.build(conversation, turn, replies), keepsText);
    } catch (error) {
      port.postMessage({ error: errorMessage(error) } satisfies BuilderAnswer);
    }
  }
}

if (parentPort !== null) await serve(workerData, parentPort);
