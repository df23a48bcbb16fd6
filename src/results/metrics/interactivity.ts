import { rounded } from '../stats/histogram.js';

export const PER_USER_PATH = 'throughput.output_tokens_per_s_per_user';

/** How fast the median user's reply arrives once it has begun. */
export function tokensPerSPerUser(medianTpotMs: number | null | undefined): number | null {
  return medianTpotMs ? rounded(1000 / medianTpotMs) : null;
}

/** Why that figure is null, given the reason for a null TPOT, if there is one. */
export function perUserReason(tpotReason: string | undefined): string {
  return tpotReason ?? 'The median reply arrived all at once';
}
