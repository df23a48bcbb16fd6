# loadgen tune examples/tune-vllm.yaml
# Starts vLLM once for each setting, and finds the one that serves the most within the SLOs.
format: 1

server:
  start:
    - vllm
    - serve
    - Qwen/Qwen2.5-7B-Instruct
    - --host=127.0.0.1
    - --port={port}
    - --max-model-len=8192
    - --max-num-seqs={max_num_seqs}
    - --max-num-batched-tokens={max_num_batched_tokens}
    - --gpu-memory-utilization={gpu_memory_utilization}
    - --kv-cache-dtype={kv_cache_dtype}
  start-timeout: 15m

space:
  max_num_seqs: 32..512
  max_num_batched_tokens: 1024..16384
  gpu_memory_utilization: [0.85, 0.9, 0.95]
  kv_cache_dtype: [auto, fp8]

baseline:
  max_num_seqs: 256
  max_num_batched_tokens: 2048
  gpu_memory_utilization: 0.9
  kv_cache_dtype: auto

run:
  input-tokens: 1024
  output-tokens: 128

objective: capacity
constraints:
  - ttft.p99=1s
  - tpot.p90=50ms

budget:
  trials: 24
  time: 8h
