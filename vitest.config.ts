import { defineConfig } from 'vitest/config';

/** These run twice: with the timestamps that the host gives, and with those of the portable path. */
const ON_BOTH_PATHS = [
  'test/backends/contract.test.ts',
  'test/engine/exchange.test.ts',
  'test/run/connections.test.ts',
  'test/transport/{addresses,grpc,sockets}.test.ts',
];

const project = (timestamps: string, include: string[]) => ({
  extends: true as const,
  test: { name: timestamps, include, provide: { timestamps } },
});

export default defineConfig({
  test: {
    projects: [project('auto', ['test/**/*.test.ts']), project('user', ON_BOTH_PATHS)],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on sockets and child processes, so a few files can share a core.
    maxWorkers: 3,
  },
});
