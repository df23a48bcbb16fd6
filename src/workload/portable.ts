/** Running a prepared workload on another host. */
import type { WorkloadSpec } from '../core/workload.js';

/** The files that another host needs. Each is self-contained and may be renamed. */
export function workloadFiles(spec: WorkloadSpec): string[] {
  const paths = [spec.tokenizerFile?.path, ...spec.parts.map((part) => part.dataset?.path)];
  return [...new Set(paths.filter((path) => path !== undefined))];
}

/** The same workload, reading its files from other paths and nothing from the hub. */
export function relocateWorkload(spec: WorkloadSpec, map: (path: string) => string): WorkloadSpec {
  const parts = spec.parts.map((part) => ({
    ...part,
    dataset: part.dataset && { ...part.dataset, path: map(part.dataset.path) },
  }));
  if (spec.tokenizerFile === null) return { ...spec, parts };
  const path = map(spec.tokenizerFile.path);
  return { ...spec, parts, tokenizer: path, tokenizerFile: { ...spec.tokenizerFile, path } };
}

/**
 * Plain JSON that is equal for workloads with the same settings and file contents. It omits paths,
 * and whatever `prepareWorkload` derives from the seed, load or server.
 */
export function workloadIdentity(spec: WorkloadSpec): unknown {
  const parts = spec.parts.map(({ dataset, toolLengths, ...part }) => {
    if (dataset === null) return { ...part, dataset };
    const { path, taken, digest, media, task, ...reading } = dataset;
    return { ...part, dataset: { ...reading, content: digest ?? path } };
  });
  const tokenizer = spec.tokenizerFile?.digest ?? spec.tokenizer;
  return { tokenizer, modelChoice: spec.modelChoice, parts };
}
