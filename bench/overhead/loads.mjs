const HEADLINE = {
  requests: 3000,
  rate: 200,
  maxConcurrency: 1600,
  inputTokens: 512,
  outputTokens: 128,
  ttftMs: 200,
  itlMs: 60,
  pacing: 'even',
};
const FAST = { ...HEADLINE, outputTokens: 320, itlMs: 25 };
const BRIEF = { ...HEADLINE, requests: 1000, outputTokens: 32, itlMs: 30 };
const SHORT = {
  ...HEADLINE,
  arrival: 'constant',
  inputTokens: 16,
  outputTokens: 2,
  ttftMs: 10,
  itlMs: 5,
};
const short = (rate) => ({ ...SHORT, requests: rate * 10, rate });
/** The headline's 1,600 streams, with tokens as close together as this event rate needs. */
const events = (perSecond) => ({
  ...HEADLINE,
  outputTokens: perSecond / 200,
  itlMs: 1_520_000 / perSecond,
  pacing: 'stepped',
});
const ladder = (name, make, steps) =>
  Object.fromEntries(steps.map((step) => [`${name}-${step}`, make(step)]));
const PACED = { ...SHORT, requests: 1000 };
const CROWD = {
  ...HEADLINE,
  requests: 16_000,
  rate: 2000,
  maxConcurrency: 16_000,
  inputTokens: 64,
};

const OURS = ['loadgen'];
const COMPILED = [...OURS, 'floor', 'vllm-bench'];
const PYTHON = ['aiperf', 'guidellm', 'inference-perf', 'vllm'];

/** Each group's loads, and the clients that run them unless others are asked for. */
const GROUPS = {
  headline: {
    clients: [...COMPILED, 'loadgen-user', ...PYTHON],
    loads: { even: HEADLINE, stepped: { ...HEADLINE, pacing: 'stepped' } },
  },
  fast: {
    clients: COMPILED,
    loads: { 'fast-even': FAST, 'fast-stepped': { ...FAST, pacing: 'stepped' } },
  },
  tls: {
    clients: COMPILED,
    loads: {
      'tls-even': { ...HEADLINE, tls: true },
      'tls-stepped': { ...HEADLINE, pacing: 'stepped', tls: true },
      'tls-fast-even': { ...FAST, tls: true },
      'tls-fast-stepped': { ...FAST, pacing: 'stepped', tls: true },
    },
  },
  grpc: {
    clients: OURS,
    loads: {
      'grpc-even': { ...HEADLINE, grpc: true },
      'grpc-stepped': { ...HEADLINE, pacing: 'stepped', grpc: true },
      'grpc-fast-even': { ...FAST, grpc: true },
      'grpc-fast-stepped': { ...FAST, pacing: 'stepped', grpc: true },
    },
  },
  shapes: {
    clients: COMPILED,
    loads: {
      burst: { ...HEADLINE, requests: 1600, rate: undefined, outputTokens: 32 },
      'short-5000': short(5000),
      'long-prompts': { ...BRIEF, requests: 600, inputTokens: 7000 },
      'streams-16k': { ...CROWD, outputTokens: 24, itlMs: 500 },
    },
  },
  startup: {
    clients: [...OURS, 'vllm-bench', ...PYTHON],
    loads: { tokenizer: { ...HEADLINE, requests: 8000, inputTokens: 1000, startupOnly: true } },
  },
  arrivals: {
    clients: OURS,
    loads: {
      'constant-200': PACED,
      'cap-1600': { ...HEADLINE, requests: 2400, rate: 1500, outputTokens: 32 },
      'burstiness-0.25': { ...PACED, arrival: 'gamma', burstiness: 0.25 },
      'burstiness-1': { ...PACED, arrival: 'gamma', burstiness: 1 },
      'burstiness-4': { ...PACED, arrival: 'gamma', burstiness: 4 },
    },
  },
  limits: {
    clients: OURS,
    loads: {
      ...ladder('short', short, [3000, 4000, 5500, 6000, 7000]),
      ...ladder('events', events, [80_000, 100_000, 120_000, 140_000]),
    },
  },
  memory: {
    clients: OURS,
    loads: {
      'memory-10x': { ...HEADLINE, requests: 30_000 },
    },
  },
  audit: {
    clients: OURS,
    loads: {
      'audit-idle': { ...BRIEF, requests: 100, rate: 30 },
      'audit-light': { ...BRIEF, requests: 600 },
      'audit-busy': { ...BRIEF, requests: 1800, rate: 600 },
      'audit-stepped': { ...BRIEF, requests: 1800, rate: 600, pacing: 'stepped' },
      'audit-overload': { ...BRIEF, requests: 4000, rate: 2000, outputTokens: 64, itlMs: 10 },
      'audit-idle-hog': { ...BRIEF, requests: 100, rate: 30, hogs: 1 },
      'audit-busy-hog': { ...BRIEF, requests: 1800, rate: 600, hogs: 1 },
      'audit-starved': { ...BRIEF, requests: 1800, rate: 600, hogs: 4 },
    },
  },
  conversations: {
    clients: OURS,
    loads: {
      'single-turn': { ...BRIEF, requests: 1600 },
      'multi-turn': { ...BRIEF, requests: 1600, turns: 4 },
    },
  },
  // With as many tokens to a request as the headline, so that only the number of streams differs.
  long: {
    clients: OURS,
    onlyWhenNamed: true,
    loads: { 'streams-16k-long': { ...CROWD, inputTokens: 512, itlMs: 600 } },
  },
};

export const GROUP_NAMES = Object.keys(GROUPS);

export const LOADS = Object.entries(GROUPS).flatMap(([group, { loads, ...shared }]) =>
  Object.entries(loads).map(([name, load]) => ({ name, group, ...shared, ...load })),
);

/** How long the load lasts for a client that keeps up. */
export function idealSeconds(load) {
  if (load.startupOnly) return 1;
  const replySeconds = (load.ttftMs + load.itlMs * (load.outputTokens - 1)) / 1000;
  const byRate = load.rate ? load.requests / load.rate + replySeconds : 0;
  return Math.max(byRate, Math.ceil(load.requests / load.maxConcurrency) * replySeconds);
}

export function describeLoad(load) {
  const arrivals = load.rate ? `at ${load.rate}/s (${load.arrival ?? 'poisson'})` : 'at once';
  const parts = [
    `${load.requests} requests ${arrivals}`,
    `cap ${load.maxConcurrency}`,
    `${load.inputTokens} tokens in`,
    `${load.outputTokens} out ${load.itlMs} ms apart`,
    load.pacing,
    load.tls && 'TLS',
    load.grpc && 'gRPC',
    load.turns && `${load.turns} turns`,
    load.hogs && `${load.hogs} busy loop(s) on the client's core`,
  ];
  return parts.filter(Boolean).join(', ');
}
