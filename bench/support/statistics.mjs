/** Each function gives null, never 0, when there is nothing to measure. */

export function mean(values) {
  return values.length === 0 ? null : values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** Interpolates between ranks, so that the median of two values lies between them. */
export function percentile(values, percent) {
  if (values.length === 0) return null;
  const sorted = Float64Array.from(values).sort();
  const rank = (percent / 100) * (sorted.length - 1);
  const below = sorted[Math.floor(rank)];
  return below + (sorted[Math.ceil(rank)] - below) * (rank % 1);
}

/** Standard deviation over mean. */
export function variation(values) {
  const centre = mean(values);
  return centre ? Math.sqrt(mean(values.map((value) => (value - centre) ** 2))) / centre : null;
}

export function gapsBetween(instants) {
  return instants.slice(1).map((instant, index) => instant - instants[index]);
}
