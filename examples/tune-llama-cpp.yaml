# loadgen tune examples/tune-llama-cpp.yaml
# Starts llama-server once for each setting. Paths are from this file's folder.
format: 1

server:
  start:
    - llama-server
    - --model
    - model.gguf
    - --port
    - "{port}"
    - --ctx-size
    - 8192
    - --parallel
    - "{slots}"
    - --batch-size
    - "{batch}"

space:
  slots: 1..8
  batch: [128, 512, 2048]

baseline:
  slots: 1
  batch: 2048

run:
  max-concurrency: 8
  input-tokens: 256
  output-tokens: 64
  duration: 60s

objective: throughput
constraints:
  - tpot.p90=200ms
