import { gapsBetween, mean } from '../../support/statistics.mjs';

/** The server's number for a request, which is the first token of its reply. */
export function serialIn(replyText) {
  const match = /Reply#(\d+)#/.exec(replyText);
  return match ? Number(match[1]) : undefined;
}

export function timingFromGaps(ttftMs, gapsMs) {
  return { ttftMs, gapsMs, tpotMs: mean(gapsMs) };
}

/** From each token's time since the request was sent. */
export function timingFromOffsets(offsetsMs) {
  return timingFromGaps(offsetsMs[0], gapsBetween(offsetsMs));
}
