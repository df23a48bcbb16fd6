import { keyedRandom } from '../core/random.js';

/** A request gets at most one of these: the first that it draws. */
const FAILURES = [
  'http-429',
  'http-500',
  'http-503',
  'stream-error',
  'cut',
  'hang',
  'empty',
  'early-stop',
  'garbage',
  'loop',
  'swapped',
] as const;

export const FAULTS = [...FAILURES, 'no-usage', 'buffered', 'multi-token'] as const;
export type Fault = (typeof FAULTS)[number];

const NONE: readonly Fault[] = [];

/** The faults for the request with this arrival index. Each kind is drawn independently. */
export function drawFaults(
  shares: ReadonlyMap<Fault, number>,
  seed: number,
  index: number,
): readonly Fault[] {
  if (shares.size === 0) return NONE;
  const drawn = FAULTS.filter((fault) => {
    const share = shares.get(fault);
    return share !== undefined && keyedRandom(seed, fault, index)() < share;
  });
  return drawn.filter((fault, at) => at === 0 || FAULTS.indexOf(fault) >= FAILURES.length);
}
