format: 1
path: /models/{{model}}/talk
body:
  input: { text: "Q: {{prompt}}" }
  limit: "{{max_tokens}}"
  stream: "{{stream}}"
framing: sse
text: pieces[0].text
input_tokens: used.in
output_tokens: used.out
finish_reason: why
error: trouble
done: END
