# A service that takes its prompt in the query string, and answers {"text": "..."} in one piece.
#   loadgen --url localhost:8000 --backend examples/template.yaml
method: POST
path: /generate
query:
  prompt: "{{prompt}}"
  max_tokens: "{{max_tokens}}"
framing: json
text: text
