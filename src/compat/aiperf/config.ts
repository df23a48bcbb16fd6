/** A run's main settings, as the `input_config` of AIPerf's files. */

import type { JsonObject } from '../../core/json.js';
import { userOutputLimit } from '../../core/output-limit.js';
import type { Plan } from '../../core/plan.js';
import { endpointUrl } from '../../core/url.js';
import type { WorkloadEntry } from '../../core/workload.js';
import { meanAndStddev } from '../common-settings.js';
import type { ExportSettings } from './job.js';

function datasetConfig(
  { name, dataset, pool, input, output }: WorkloadEntry,
  plan: Plan,
): JsonObject {
  const common = { name: name ?? 'main', entries: pool ?? undefined, random_seed: plan.seed };
  if (dataset !== null) return { ...common, type: 'file', path: dataset.path };
  const osl = userOutputLimit(plan.target) === Infinity ? undefined : meanAndStddev(output);
  return { ...common, type: 'synthetic', prompts: { isl: meanAndStddev(input), osl } };
}

/** Built from the plan, so it contains no secret. */
export function inputConfig(plan: Plan, settings: ExportSettings): JsonObject {
  const { target, load, workload } = plan;
  const { phase, goodput } = settings;
  const names = target.models.map((model) => model.name);
  const limits = {
    requests: load.requests ?? undefined,
    duration: load.durationMs === null ? undefined : load.durationMs / 1000,
  };
  return {
    models: { items: names.map((name) => ({ name })) },
    endpoint: {
      urls: target.endpoints.map((endpoint) => endpointUrl({ ...endpoint, route: null })),
      type: settings.type.name,
      streaming: target.stream,
      use_server_token_count: settings.usesServerCounts,
      model_names: names,
    },
    datasets: workload.parts.map((part) => datasetConfig(part, plan)),
    phases: [{ name: 'profiling', kind: 'profiling', ...phase, ...limits }],
    artifacts: { dir: settings.folder, slice_duration: settings.sliceS ?? undefined },
    slos: goodput === null ? undefined : Object.fromEntries(goodput),
    tokenizer: { name: workload.tokenizer },
    // This and `model_names` are from the layout of earlier releases, which llm-d's converter reads.
    loadgen: { concurrency: phase.concurrency, request_rate: phase.rate },
  };
}
