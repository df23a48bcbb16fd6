import type { Notifier } from '../core/finding.js';
import { parseHubDataset } from '../core/hub-dataset.js';
import { fetchHubDataset } from '../workload/hub/dataset.js';
import { mapPaths } from './config-file.js';
import { type ParsedOptions, parseRunOptions, type RunOptions } from './parse.js';

/** The options with a local path for each `hf://` dataset, in a mix too. */
export async function withHubDatasets(
  options: ParsedOptions,
  notifier?: Notifier,
  signal?: AbortSignal,
): Promise<ParsedOptions> {
  const given = { ...options.given, workloads: options.workloads ?? undefined } as RunOptions;
  const paths = new Map<string, string>();
  mapPaths(given, (typed, key) => {
    if (key === 'dataset') paths.set(typed, typed);
    return typed;
  });

  for (const typed of paths.keys()) {
    const dataset = parseHubDataset(typed);
    if (dataset !== null) paths.set(typed, await fetchHubDataset(dataset, notifier, signal));
  }
  return parseRunOptions(mapPaths(given, (typed) => paths.get(typed) ?? typed));
}
