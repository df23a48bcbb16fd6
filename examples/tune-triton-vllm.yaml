# loadgen tune examples/tune-triton-vllm.yaml
# Tunes vLLM inside Triton, which must be running with --model-control-mode=explicit.
format: 1

server:
  triton:
    url: localhost:8000
    model: vllm_model
    # A copy of the model's folder, with 1/model.json. It is read, and never changed.
    model-folder: model_repository/vllm_model

space:
  model_json.max_num_seqs: 32..512
  model_json.max_num_batched_tokens: 2048..16384

run:
  backend: triton-grpc
  url: localhost:8001

objective: capacity
constraints:
  - ttft.p99=1s
