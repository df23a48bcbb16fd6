/** Synthetic audio: 16-bit mono WAV, of tones with the pitch and pace of syllables. */

import { keyedRandom } from '../../core/random.js';
import type { SyntheticAudio } from '../../core/turn.js';

const HEADER_BYTES = 44;
const SAMPLE_BYTES = 2;
const SYLLABLE_SECONDS = 0.2;
const PITCH_HZ = { least: 100, range: 200 };
const PEAK = 12_000;
/** Noise makes even the shortest clips differ. */
const NOISE = 200;

function writeHeader(wav: Buffer, sampleRate: number): void {
  const [pcm, mono] = [1, 1];
  wav.write('RIFF', 0);
  wav.writeUInt32LE(wav.length - 8, 4);
  wav.write('WAVEfmt ', 8);
  wav.writeUInt32LE(16, 16);
  wav.writeUInt16LE(pcm, 20);
  wav.writeUInt16LE(mono, 22);
  wav.writeUInt32LE(sampleRate, 24);
  wav.writeUInt32LE(sampleRate * SAMPLE_BYTES, 28);
  wav.writeUInt16LE(SAMPLE_BYTES, 32);
  wav.writeUInt16LE(SAMPLE_BYTES * 8, 34);
  wav.write('data', 36);
  wav.writeUInt32LE(wav.length - HEADER_BYTES, 40);
}

export function encodeAudio({ key, samples, sampleRate }: SyntheticAudio): Buffer {
  const random = keyedRandom(key, 'samples');
  const wav = Buffer.allocUnsafe(HEADER_BYTES + samples * SAMPLE_BYTES);
  const data = new DataView(wav.buffer, wav.byteOffset + HEADER_BYTES);
  writeHeader(wav, sampleRate);

  const syllableSamples = Math.round(sampleRate * SYLLABLE_SECONDS);
  for (let start = 0; start < samples; start += syllableSamples) {
    const cyclesPerSample = (PITCH_HZ.least + random() * PITCH_HZ.range) / sampleRate;
    for (let at = 0; at < syllableSamples && start + at < samples; at++) {
      const progress = at / syllableSamples;
      const loudness = 4 * progress * (1 - progress) * PEAK;
      const cycles = at * cyclesPerSample;
      const sawtooth = 2 * (cycles - Math.floor(cycles)) - 1;
      const sample = loudness * sawtooth + (random() - 0.5) * NOISE;
      data.setInt16((start + at) * SAMPLE_BYTES, sample, true);
    }
  }
  return wav;
}
