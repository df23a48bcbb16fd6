/** Each server's Prometheus metric names for the quantities that are reported. */
import type { Counter, Gauge, GpuQuantity } from '../../core/scrape.js';

interface MetricName {
  /** With `_` for `:`, as some exporters rewrite it. */
  readonly name: string;
  /** The factor that converts it to our unit. */
  readonly scale?: number;
  /** A label and its value, where one name holds several quantities. */
  readonly label?: readonly [name: string, value: string];
  /** Whether it counts the waiting requests too. */
  readonly includesWaiting?: boolean;
}

/** Only the first name that a page has is used, as some servers export old and new names together. */
export type MetricNames = readonly (string | MetricName)[];

/** NIM has vLLM's names without the prefix. */
const vllm = (name: string): string[] => [`vllm_${name}`, name];

function ttft(part: 'sum' | 'count'): MetricNames {
  return [
    ...vllm(`time_to_first_token_seconds_${part}`),
    `sglang_time_to_first_token_seconds_${part}`,
    `trtllm_time_to_first_token_seconds_${part}`,
    `dynamo_frontend_time_to_first_token_seconds_${part}`,
    { name: `nv_inference_first_response_histogram_ms_${part}`, scale: part === 'sum' ? 1e-3 : 1 },
  ];
}

function queueTime(part: 'sum' | 'count'): MetricNames {
  return [
    ...vllm(`request_queue_time_seconds_${part}`),
    `sglang_queue_time_seconds_${part}`,
    `trtllm_request_queue_time_seconds_${part}`,
    `tgi_request_queue_duration_${part}`,
  ];
}

export const GAUGE_NAMES: Readonly<Record<Gauge, MetricNames>> = {
  waiting: [
    ...vllm('num_requests_waiting'),
    'sglang_num_queue_reqs',
    'trtllm_num_requests_waiting',
    // Dynamo's front end counts a request as queued until its first token.
    'dynamo_frontend_queued_requests',
    'dynamo_frontend_stage_requests',
    'tgi_queue_size',
    'llamacpp_requests_deferred',
    { name: 'nv_trt_llm_request_metrics', label: ['request_type', 'waiting'] },
    'nv_inference_pending_request_count',
  ],
  running: [
    ...vllm('num_requests_running'),
    'sglang_num_running_reqs',
    'trtllm_num_requests_running',
    { name: 'dynamo_frontend_active_requests', includesWaiting: true },
    { name: 'dynamo_frontend_inflight_requests', includesWaiting: true },
    'tgi_batch_current_size',
    'llamacpp_requests_processing',
    { name: 'nv_trt_llm_request_metrics', label: ['request_type', 'active'] },
  ],
  kvUsage: [
    ...vllm('kv_cache_usage_perc'),
    ...vllm('gpu_cache_usage_perc'),
    'sglang_token_usage',
    'trtllm_kv_cache_utilization',
    'llamacpp_kv_cache_usage_ratio',
    { name: 'nv_trt_llm_kv_cache_block_metrics', label: ['kv_cache_block_type', 'fraction'] },
  ],
  prefixHitShare: [...vllm('gpu_prefix_cache_hit_rate'), 'sglang_cache_hit_rate'],
  acceptanceLength: ['sglang_spec_accept_length'],
  gpuUse: [
    'DCGM_FI_DEV_GPU_UTIL_RATIO',
    { name: 'DCGM_FI_DEV_GPU_UTIL', scale: 0.01 },
    'nv_gpu_utilization',
  ],
  powerW: ['DCGM_FI_DEV_BOARD_POWER_WATTS', 'DCGM_FI_DEV_POWER_USAGE', 'nv_gpu_power_usage'],
};

/** Gauges that are averaged over engines, GPUs and pages. The others are summed. */
export const SHARES: readonly Gauge[] = ['kvUsage', 'prefixHitShare', 'gpuUse', 'acceptanceLength'];

export const COUNTER_NAMES: Readonly<Record<Counter, MetricNames>> = {
  prefixHits: [
    ...vllm('prefix_cache_hits_total'),
    ...vllm('gpu_prefix_cache_hits_total'),
    'sglang_cached_tokens_total',
    'trtllm_prompt_cached_tokens_total',
    'dynamo_frontend_cached_tokens_sum',
  ],
  prefixQueries: [
    ...vllm('prefix_cache_queries_total'),
    ...vllm('gpu_prefix_cache_queries_total'),
    'sglang_prompt_tokens_total',
    'trtllm_prompt_tokens_total',
    'dynamo_frontend_input_sequence_tokens_sum',
  ],
  preemptions: [...vllm('num_preemptions_total'), 'sglang_num_retracted_requests_total'],
  draftSteps: vllm('spec_decode_num_drafts_total'),
  acceptedTokens: vllm('spec_decode_num_accepted_tokens_total'),
  inputTokens: [
    ...vllm('prompt_tokens_total'),
    'sglang_prompt_tokens_total',
    'trtllm_prompt_tokens_total',
    'dynamo_frontend_input_sequence_tokens_sum',
    'tgi_request_input_length_sum',
    'llamacpp_prompt_tokens_total',
  ],
  outputTokens: [
    ...vllm('generation_tokens_total'),
    'sglang_generation_tokens_total',
    'trtllm_generation_tokens_total',
    'dynamo_frontend_output_tokens_total',
    'dynamo_frontend_output_sequence_tokens_sum',
    'tgi_request_generated_tokens_sum',
    'llamacpp_tokens_predicted_total',
  ],
  ttftSumS: ttft('sum'),
  ttftCount: ttft('count'),
  queueSumS: [...queueTime('sum'), { name: 'nv_inference_queue_duration_us', scale: 1e-6 }],
  queueCount: [...queueTime('count'), 'nv_inference_request_success'],
  computeInputSumS: [{ name: 'nv_inference_compute_input_duration_us', scale: 1e-6 }],
  computeInferSumS: [{ name: 'nv_inference_compute_infer_duration_us', scale: 1e-6 }],
  computeOutputSumS: [{ name: 'nv_inference_compute_output_duration_us', scale: 1e-6 }],
  energyJ: [
    'DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL',
    { name: 'DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION', scale: 1e-3 },
    'nv_energy_consumption',
  ],
};

const MIB = 1024 * 1024;

export const GPU_NAMES: Readonly<Record<GpuQuantity, MetricNames>> = {
  use: GAUGE_NAMES.gpuUse,
  powerW: GAUGE_NAMES.powerW,
  powerLimitW: [
    'DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS',
    'DCGM_FI_DEV_POWER_MGMT_LIMIT',
    'nv_gpu_power_limit',
  ],
  energyJ: COUNTER_NAMES.energyJ,
  memoryUsedBytes: [
    'DCGM_FI_DEV_FB_USED_BYTES',
    { name: 'DCGM_FI_DEV_FB_USED', scale: MIB },
    'nv_gpu_memory_used_bytes',
  ],
  memoryTotalBytes: [
    'DCGM_FI_DEV_FB_CAPACITY_BYTES',
    { name: 'DCGM_FI_DEV_FB_TOTAL', scale: MIB },
    'nv_gpu_memory_total_bytes',
  ],
};
