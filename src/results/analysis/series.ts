/** Series of one metric are not always disjoint: some labels repeat a value, and others divide it. */

type Labels = Readonly<Record<string, string>>;

export interface Sample {
  /** With `_` for `:`. */
  readonly name: string;
  readonly labels: Labels;
  readonly value: number;
}

/** The ranks of one SGLang replica all serve the same requests. `dp_rank` divides them. */
const REPEATING_RANK = /^(tp|pp|moe_ep|attn_tp|attn_cp)_rank$/;
/** DCGM's only metrics here that a MIG instance has for itself. The others are the card's. */
const GPU_MEMORY = /^DCGM_FI_DEV_FB_/;
/** SGLang's counters have no total: there, an empty priority is that of requests without one. */
const HAS_PRIORITY_TOTAL = /^sglang_num_(queue|running)_reqs$/;

export function gpuOf({ labels }: Sample): string | undefined {
  return labels.UUID ?? labels.gpu_uuid;
}

/** What a series measures. A GPU appears once for each MIG instance and for each pod that shares it. */
export function subjectOf(sample: Sample): string {
  const { name, labels } = sample;
  const gpu = gpuOf(sample);
  if (gpu !== undefined && /^(DCGM_|nv_gpu_|nv_energy_)/.test(name)) {
    return GPU_MEMORY.test(name) ? `${gpu} ${labels.GPU_I_ID ?? ''}` : gpu;
  }
  const dividing = Object.entries(labels).filter(([label]) => !REPEATING_RANK.test(label));
  return JSON.stringify(dividing.sort());
}

/** Drops the series that break down a total, which has an empty `label`, of the same owner. */
function withoutBreakdown(
  samples: readonly Sample[],
  label: string,
  ownerOf: (sample: Sample) => string | undefined,
): Sample[] {
  const totals = new Set(samples.filter(({ labels }) => !labels[label]).map(ownerOf));
  return samples.filter((sample) => !sample.labels[label] || !totals.has(ownerOf(sample)));
}

function withoutBreakdowns(samples: readonly Sample[]): readonly Sample[] {
  const name = samples[0]?.name ?? '';
  if (GPU_MEMORY.test(name)) return withoutBreakdown(samples, 'GPU_I_ID', gpuOf);
  if (!HAS_PRIORITY_TOTAL.test(name)) return samples;
  return withoutBreakdown(samples, 'priority', (sample) =>
    subjectOf({ ...sample, labels: { ...sample.labels, priority: '' } }),
  );
}

/** One metric's series, reduced to those that can be added. Of repeats, the largest is the newest. */
export function disjoint(samples: readonly Sample[]): Sample[] {
  const bySubject = new Map<string, Sample>();
  for (const sample of withoutBreakdowns(samples)) {
    const subject = subjectOf(sample);
    if (sample.value >= (bySubject.get(subject)?.value ?? 0)) bySubject.set(subject, sample);
  }
  return [...bySubject.values()];
}
