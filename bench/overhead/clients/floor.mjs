import { parseJsonLines } from '../../support/json-lines.mjs';
import { nativeProgram, toFlags } from '../../support/native.mjs';
import { timingFromOffsets } from './row.mjs';

export const floor = {
  name: 'floor',
  overheadSeconds: 0.5,
  setUp: async () => ({ program: nativeProgram('floor'), version: 'native-bench' }),

  command({ load, server, seed, setup }) {
    const args = toFlags({
      port: new URL(server.url).port,
      'ca-file': server.caFile,
      rate: load.rate,
      arrival: load.arrival,
      'max-concurrency': load.maxConcurrency,
      requests: load.requests,
      'input-tokens': load.inputTokens,
      'output-tokens': load.outputTokens,
      seed,
    });
    return { program: setup.program, args };
  },

  read(_job, stdout) {
    const rows = parseJsonLines(stdout).map((row) => ({
      key: row.key,
      dueMs: row.dueUs / 1000,
      sendLagMs: row.sendLagUs / 1000,
      ...timingFromOffsets(row.readAfterUs.map((offsetUs) => offsetUs / 1000)),
    }));
    return { rows };
  },
};
