/** A run's settings in GenAI-Perf's terms, and the `input_config` that records them. */

import type { JsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan.js';
import { endpointUrl } from '../../core/url.js';
import { meanAndStddev } from '../common-settings.js';
import { floatText } from '../result-files.js';
import { WINDOWS } from './analyzer-windows.js';

export interface Service {
  readonly kind: 'triton' | 'openai';
  /** As `--endpoint-type` spells it. */
  readonly type: string;
  readonly engine: 'tensorrtllm' | 'vllm' | null;
}

export interface LoadLevel {
  readonly mode: 'concurrency' | 'request_rate' | 'session_concurrency' | 'fixed_schedule';
  readonly value: number;
}

export interface ArtifactSettings {
  readonly service: Service;
  /** Use the columns and file names of release 24.10. */
  readonly isLegacy: boolean;
  readonly subcommand: string;
  readonly folder: string;
  /** The name of `--profile-export-file`, without its extension. */
  readonly stem: string;
  readonly hasPlots: boolean;
  readonly goodput: ReadonlyMap<string, number> | null;
  readonly stabilityPercent: number;
}

/** The end of an artifact folder's name, such as `concurrency50` or `request_rate2.0`. */
export function settingName({ mode, value }: LoadLevel): string {
  if (mode === 'fixed_schedule') return mode;
  return mode + (mode === 'request_rate' ? floatText(value) : value);
}

export function levelColumn({ mode }: LoadLevel): string {
  return mode === 'request_rate' ? 'Request Rate' : 'Concurrency';
}

function endpointConfig({ target, workload }: Plan, { service }: ArtifactSettings): JsonObject {
  const [endpoint] = target.endpoints;
  return {
    model_selection_strategy: workload.modelChoice.kind.replace('-', '_'),
    backend: service.engine,
    custom: endpoint?.route?.slice(1) ?? '',
    type: service.type,
    service_kind: service.kind,
    streaming: target.stream,
    url: endpoint && endpointUrl({ ...endpoint, route: null }),
  };
}

function inputConfig(plan: Plan, { goodput }: ArtifactSettings): JsonObject {
  const [entry] = plan.workload.parts;
  const { extraBody, ignoreEos } = plan.target;
  const extra = Object.entries({ ...extraBody, ignore_eos: ignoreEos || null });
  return {
    batch_size: 1,
    extra: Object.fromEntries(extra.filter(([, value]) => value !== null)),
    goodput: goodput === null ? '' : Object.fromEntries(goodput),
    file: entry?.dataset?.path ?? '',
    num_dataset_entries: entry?.pool ?? null,
    random_seed: plan.seed,
    output_tokens: meanAndStddev(extraBody.max_tokens === null ? null : entry?.output),
    synthetic_tokens: meanAndStddev(entry?.input),
    prefix_prompt: { num: entry?.prefix?.count ?? 0, length: entry?.prefix?.tokens ?? 100 },
  };
}

/** Built from the plan, so it contains no secret. */
export function genaiConfig(plan: Plan, settings: ArtifactSettings, level: LoadLevel): JsonObject {
  const { requests, durationMs } = plan.load;
  return {
    subcommand: settings.subcommand,
    model_names: plan.target.models.map((model) => model.name),
    endpoint: endpointConfig(plan, settings),
    perf_analyzer: {
      stimulus: { [level.mode]: level.mode === 'fixed_schedule' || level.value },
      stability_percentage: settings.stabilityPercent,
      measurement:
        durationMs === null
          ? { mode: 'request_count', num: requests }
          : { mode: 'interval', num: durationMs / WINDOWS },
    },
    input: inputConfig(plan, settings),
    output: {
      artifact_directory: settings.folder,
      profile_export_file: `${settings.stem}.json`,
      generate_plots: settings.hasPlots,
    },
    tokenizer: { name: plan.workload.tokenizer ?? '' },
  };
}
