# Long documents, each read once and summarized.
format: 1
system-tokens: 100 # shared by all requests
input-tokens: uniform:4000:24000
output-tokens: normal:500:150
