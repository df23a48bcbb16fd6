import { cacheName, recall, remember } from '../../workload/cache-file.js';
import { COMMON_WORDS } from '../../workload/synthetic/words.js';
import { openSizer } from '../../workload/tokenizer/sizer.js';

/** Any two tokenizers agree on common words, and few on this. */
export const TELLING_TEXT =
  ' In 1987, 40213 ichthyologists re-catalogued Zürich’s naïve coelacanths: parse_header(0x7F3A, "überprüfung").';

/** A tokenizer's counts of all that a probe is made of. The lists follow `COMMON_WORDS`. */
interface ProbeCounts {
  readonly opening: readonly number[];
  readonly following: readonly number[];
  readonly telling: number;
}

async function probeCounts(reference: string): Promise<ProbeCounts> {
  const sizer = await openSizer(reference);
  const name = cacheName('probes', [sizer.digest, COMMON_WORDS, TELLING_TEXT]);
  const known = recall<ProbeCounts>(name)?.facts;
  if (known !== undefined) return known;

  const count = await sizer.counter();
  const added = (text: string): number => count(`a${text}`) - count('a');
  const counts = {
    opening: COMMON_WORDS.map((word) => count(word)),
    following: COMMON_WORDS.map((word) => added(` ${word}`)),
    telling: added(TELLING_TEXT),
  };
  remember(name, counts);
  return counts;
}

/** Counts a probe's prompt as the tokenizer does, without the seconds that loading it can take. */
export async function probeCounter(reference: string): Promise<(prompt: string) => number> {
  const { opening, following, telling } = await probeCounts(reference);
  return (prompt) => {
    const places = prompt
      .replace(TELLING_TEXT, '')
      .split(' ')
      .map((word) => COMMON_WORDS.indexOf(word));
    const counts = places.map((place, at) => (at === 0 ? opening : following)[place] ?? 0);
    return counts.reduce((sum, count) => sum + count, prompt.endsWith(TELLING_TEXT) ? telling : 0);
  };
}
