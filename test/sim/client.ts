export const STREAMED = { stream: true, stream_options: { include_usage: true } };

export const user = (content) => ({ role: 'user', content });

export function post(sim, body, { path = '/v1/chat/completions', ...init } = {}) {
  const whole = { messages: [user('hello')], max_tokens: 8, ...body };
  return fetch(sim.url + path, { method: 'POST', body: JSON.stringify(whole), ...init });
}

export const ask = async (sim, body, init) => (await post(sim, body, init)).json();

/** A streamed reply, read to its end. */
export async function stream(sim, body, init) {
  const response = await post(sim, { ...STREAMED, ...body }, init);
  const data = (await response.text())
    .split('\n\n')
    .slice(0, -1)
    .map((line) => line.slice(6));
  const events = data.filter((text) => text !== '[DONE]').map((text) => JSON.parse(text));
  const choices = events.flatMap((event) => event.choices ?? []);
  return {
    status: response.status,
    isDone: data.at(-1) === '[DONE]',
    pieces: choices.map((choice) => choice.text ?? choice.delta.content).filter(Boolean),
    reason: choices.at(-1)?.finish_reason,
    usage: events.at(-1)?.usage,
    error: events.at(-1)?.error,
  };
}
