path: /v1/chat/completions
body: { messages: "{{messages}}" }
framing: sse
text: choices.0.delta.content
output_tokens: usage.completion_tokens
finish_reason: choices.0.finish_reason
