// A service that streams one JSON object a line: {"token": "..."}, and at last
// {"stats": {"read": 12, "written": 34}}, or {"problem": "..."} if it fails.
//   loadgen --url localhost:8000 --backend examples/backend.mjs

/** @type {import('loadgen').Backend} */
export default {
  framing: 'ndjson',
  marksEnd: true,

  authorize: (apiKey) => ({ 'x-service-key': apiKey }),

  encode(turn) {
    const dialogue = turn.messages.map(({ role, content }) => `${role}: ${content}`).join('\n');
    return { path: '/talk', body: JSON.stringify({ dialogue, limit: turn.outputTokens }) };
  },

  decode(frame, reply) {
    const { token, stats, problem } = JSON.parse(frame.toString());
    if (problem) reply.fail(problem);
    if (token) reply.text(token);
    if (token === '') reply.token?.();
    if (stats) {
      reply.usage(stats.read, stats.written);
      reply.end();
    }
  },
};
