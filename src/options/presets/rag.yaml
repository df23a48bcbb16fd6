# Single questions with retrieved passages, under shared instructions.
format: 1
system-tokens: 600 # shared by all requests
input-tokens: uniform:2000:6000 # the passages and the question
output-tokens: lognormal:250:120
