# Conversations between people and an assistant, with pauses to read and type.
format: 1
system-tokens: 400 # shared by all conversations
turns: uniform:2:8
input-tokens: lognormal:120:100 # each message from the user
output-tokens: lognormal:250:120
think-time: lognormal:15s:10s
