# loadgen tune examples/tune-helm.yaml
# Your own commands apply each setting. They must not end before the new pods serve.
format: 1

server:
  save: [helm, get, values, llm, --output=yaml]
  apply:
    - helm
    - upgrade
    - llm
    - ./chart
    - --values={original}
    - --set=engine.maxNumSeqs={max_num_seqs}
    - --set=engine.tensorParallelSize={gpus}
    - --wait
  restore: [helm, upgrade, llm, ./chart, "--values={original}", --wait]

space:
  max_num_seqs: 64..512
  gpus: [1, 2]

baseline:
  max_num_seqs: 256
  gpus: 1

run:
  url: http://llm.example.com/openai
  gpus: "{gpus}"
  gpu-price: 2.50

objective: cost
constraints:
  - ttft.p99=1s
