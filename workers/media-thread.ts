/** The thread behind `MediaEncoder`. */
import { setPriority } from 'node:os';
import { parentPort, workerData } from 'node:worker_threads';
import { crc32 } from 'node:zlib';
import { loadBackend } from '../src/backends/load.js';
import { errorMessage } from '../src/core/errors.js';
import { countMedia } from '../src/core/media.js';
import type { Endpoint } from '../src/core/plan.js';
import { addSecrets, encodeTurn } from '../src/engine/exchange/request.js';
import { loadMedia } from '../src/workload/media/load.js';
import type { EncodedMedia, MediaJob, MediaSettings } from './media-encoder.js';

/** Requests are encoded ahead of need, so this thread can wait for one that is timing. */
const NICENESS = 5;

const { target, secrets } = workerData as MediaSettings;
const backend = await loadBackend(target, secrets);

async function encode({ turn, replica }: MediaJob): Promise<EncodedMedia> {
  const loaded = await loadMedia(turn);
  const wire = encodeTurn(backend, target.endpoints[replica] as Endpoint, loaded);
  const request = addSecrets(wire, secrets, backend);
  return { request, checksum: crc32(request.body ?? wire.path), media: countMedia(loaded) };
}

async function answer(job: MediaJob): Promise<void> {
  try {
    const encoded = await encode(job);
    const { body } = encoded.request;
    // A small body shares its memory with others, and is copied instead.
    const isOwn = body !== null && body.byteLength === body.buffer.byteLength;
    parentPort?.postMessage(encoded, isOwn ? [body.buffer as ArrayBuffer] : []);
  } catch (error) {
    parentPort?.postMessage(errorMessage(error));
  }
}

try {
  // Elsewhere this would set the priority of the whole process.
  if (process.platform === 'linux') setPriority(NICENESS);
} catch {
  // The priority is lower already.
}

let last = Promise.resolve();
parentPort?.on('message', (job: MediaJob) => {
  last = last.then(() => answer(job));
});
