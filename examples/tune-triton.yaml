# loadgen tune examples/tune-triton.yaml
# Triton must be running with --model-control-mode=explicit. The baseline is its present config.
format: 1

server:
  triton:
    url: localhost:8000
    model: my_model

space:
  max_batch_size: 1..64
  dynamic_batching: [false, true]
  dynamic_batching.max_queue_delay_microseconds: [100, 5000]
  instance_group.count: [1, 2, 3, 4]

run:
  max-concurrency: 64
  duration: 30s

objective: throughput
constraints:
  - e2e.p99=10s
