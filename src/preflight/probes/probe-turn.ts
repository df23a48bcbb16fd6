import { crc32 } from 'node:zlib';
import { isBackendName } from '../../backends/catalog.js';
import { loadBackend } from '../../backends/load.js';
import type { Backend } from '../../core/backend.js';
import { hasMedia, isTranscription } from '../../core/media.js';
import type { Plan, Secrets, Target } from '../../core/plan.js';
import { deriveSeed, keyedRandom } from '../../core/random.js';
import type { Turn } from '../../core/turn.js';
import { loadMedia } from '../../workload/media/load.js';
import { standInMedia } from '../../workload/media/synthetic.js';
import { COMMON_WORDS } from '../../workload/synthetic/words.js';

/** Without `ignore_eos`, a server that misses a probe's disconnect still stops early. */
export function stoppable(target: Target): Target {
  return { ...target, dialect: { ...target.dialect, ignoreEos: false } };
}

/** Synthetic text as generated without a tokenizer, to measure the server's tokens per word. */
export function probePrompt(words: number, seed: number): string {
  const random = keyedRandom(seed, 'probe');
  const draw = (): string | undefined => COMMON_WORDS[Math.floor(random() * COMMON_WORDS.length)];
  return Array.from({ length: words }, draw).join(' ');
}

/** Common words that no request of the run, and no probe with another purpose, starts with. */
export function uniquePrompt(plan: Plan, purpose: string, words: number): string {
  return probePrompt(words, deriveSeed(plan.seed, `preflight ${purpose}`));
}

export function probeTurn(model: string, prompt: string, outputTokens: number): Turn {
  const messages = [{ role: 'user', content: prompt }];
  return { conversation: 0, turn: 0, model, messages, prompt, inputTokens: null, outputTokens };
}

/** The turn as its back end takes it. A probe of text alone gets a clip if it is to be transcribed. */
export function withProbeMedia(target: Target, turn: Turn): Promise<Turn> {
  if (!isTranscription(target) || hasMedia(turn)) return loadMedia(turn);
  const media = standInMedia(['audio'], crc32(turn.prompt));
  return loadMedia({ ...turn, messages: [{ role: 'user', content: '', media }] });
}

/** A template's service may require the image or clip that the template has a place for. */
export function withTemplateMedia(turn: Turn, target: Target, { carries = [] }: Backend): Turn {
  const kinds = (['image', 'audio'] as const).filter((kind) => carries.includes(kind));
  if (isBackendName(target.backend) || kinds.length === 0 || hasMedia(turn)) return turn;
  const media = standInMedia(kinds, crc32(turn.prompt));
  return { ...turn, messages: [{ role: 'user', content: turn.prompt, media }] };
}

/** A probe has no row, so it borrows the first one's columns for a back end that sends them. */
export async function withFirstColumns(turn: Turn, { workload }: Plan): Promise<Turn> {
  const dataset = workload.parts[0]?.dataset;
  if (turn.columns !== undefined || dataset?.columns === undefined) return turn;
  const { sniffDataset } = await import('../../workload/dataset/container.js');
  const kind = await sniffDataset(dataset.path, dataset.column, dataset.encoding, dataset);
  return { ...turn, columns: kind.firstColumns };
}

/** The encoded request as text, to compare what two targets would send. */
export async function wireText(target: Target, secrets: Secrets, turn: Turn): Promise<string> {
  const backend = await loadBackend(target, secrets);
  try {
    const { body = '', ...head } = backend.encode(
      await withProbeMedia(target, { columns: {}, ...turn }),
    );
    return JSON.stringify(head) + Buffer.from(body).toString();
  } catch {
    // A user's module may throw here. The probe that follows reports it.
    return '';
  }
}

/** Whether requests name a model at all. */
export async function sendsModel(target: Target, secrets: Secrets): Promise<boolean> {
  const text = (model: string) => wireText(target, secrets, probeTurn(model, 'a', 1));
  return (await text('one')) !== (await text('other'));
}
