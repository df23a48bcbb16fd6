/** Preloaded into a pod: another host's monotonic clock, and a time of day 90 s ahead. */
const { bigint } = process.hrtime;
const { now } = Date;
process.hrtime.bigint = () => bigint() + 7_200_000_000_000n;
Date.now = () => now() + 90_000;
