import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJsonLines } from '../../support/json-lines.mjs';
import { toFlags } from '../../support/native.mjs';
import { pythonEnvironment } from '../../support/python.mjs';
import { MODEL } from '../../support/server.mjs';
import { timingFromGaps } from './row.mjs';

export const aiperf = {
  name: 'aiperf',
  python: true,
  overheadSeconds: 35,
  needsTokenizer: true,
  setUp: () => pythonEnvironment('aiperf'),

  command({ load, server, folder, seed, tokenizer, setup }) {
    const flags = toFlags({
      url: server.url,
      model: MODEL,
      tokenizer,
      'endpoint-type': 'chat',
      streaming: true,
      'request-rate': load.rate,
      'arrival-pattern': load.arrival,
      'arrival-smoothness': load.burstiness,
      concurrency: load.maxConcurrency,
      'request-count': load.requests,
      'num-dataset-entries': load.startupOnly ? load.requests : undefined,
      isl: load.inputTokens,
      osl: load.outputTokens,
      ...(load.weka && {
        'input-file': load.weka,
        'custom-dataset-type': 'weka_trace',
        'no-fixed-schedule': true,
        concurrency: load.sessions,
        'num-conversations': load.sessions,
      }),
      'random-seed': seed,
      'use-server-token-count': true,
      'workers-max': 1,
      'record-processors': 1,
      'ui-type': 'none',
      // Left on, it would look for GPU exporters on ports that are not ours.
      'no-gpu-telemetry': true,
      'no-server-metrics': true,
      'artifact-dir': folder,
    });
    const env = {
      AIPERF_HTTP_CONNECTION_LIMIT: `${load.maxConcurrency ?? load.sessions * 2}`,
      AIPERF_HTTP_SSL_VERIFY: `${!load.tls}`,
    };
    return { program: join(setup.bin, 'aiperf'), args: ['profile', ...flags], env };
  },

  read({ folder }) {
    const records = parseJsonLines(readFileSync(join(folder, 'profile_export.jsonl'), 'utf8'));
    const rows = records
      .filter((record) => !record.error)
      .map(({ metadata, metrics }) => ({
        key: metadata.x_request_id,
        ...timingFromGaps(metrics.time_to_first_token.value, metrics.inter_chunk_latency.value),
      }));
    return { rows };
  },
};
