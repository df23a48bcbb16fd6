# Coding agents: long tool loops, sub-agents and compaction. It needs a context of 128k tokens.
format: 1

# The start of every prompt, shared by all sessions.
system-tokens: 4000
tools: 16
tool-tokens: uniform:100:600

# The user gives a task, waits for the answer, and reads it.
turns: uniform:2:8
input-tokens: lognormal:300:250
think-time: lognormal:20s:15s

# For each task, the agent calls tools until it answers.
tool-rounds: lognormal:10:8
tool-calls: uniform:1:2
tool-result-tokens: lognormal:1000:1500
tool-delay: lognormal:1s:1500ms
output-tokens: lognormal:250:250

subagents: uniform:1:4
subagent-share: 3%

compact-at: 100000
compact-to: uniform:1500:3000
