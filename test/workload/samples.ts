/** One small, clean file of each format. */
import { jsonl } from './harness.js';

export const CHATS = [
  ['Where is the café?', 'Just past the bridge.', 'Is it open, today?', 'Until six.'],
  ['Say "hello"; then stop.', 'Hello.'],
  ['Two lines:\nfirst and second', 'Noted, both of them.', 'And €5?', 'Too little.'],
];

export const PROMPTS = CHATS.map(([prompt]) => prompt);

export const shareGpt = (chats) =>
  chats.map((chat, row) => ({
    id: `chat-${row}`,
    conversations: chat.map((value, at) => ({ from: at % 2 ? 'gpt' : 'human', value })),
  }));

export const withRoles = (chat) =>
  chat.map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));

export function csv(rows, delimiter = ',') {
  const cell = (value) => {
    const text = String(value);
    const needsQuotes = text.includes(delimiter) || /["\n]/.test(text);
    return needsQuotes ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return `${rows.map((row) => row.map(cell).join(delimiter)).join('\n')}\n`;
}

export const TABLES = {
  'prompts.csv': [['id', 'prompt', 'output_tokens'], ...PROMPTS.map((it, at) => [at, it, 9 + at])],
  'azure.csv': [
    ['TIMESTAMP', 'ContextTokens', 'GeneratedTokens'],
    ['2023-11-16 23:59:58.2500000', 1374, 44],
    ['2023-11-16 23:59:59.0000000', 2000, 109],
    ['2023-11-17 00:00:01.7500000', 879, 55],
  ],
  'burstgpt.csv': [
    ['Timestamp', 'Model', 'Request tokens', 'Response tokens', 'Total tokens', 'Log Type'],
    [5, 'ChatGPT', 472, 18, 490, 'Conversation log'],
    [45.5, 'GPT-4', 1087, 230, 1317, 'API log'],
    [118.125, 'ChatGPT', 417, 276, 693, 'Conversation log'],
  ],
};

export const SAMPLES = {
  'sharegpt.json': JSON.stringify(shareGpt(CHATS), null, 2),
  'messages.jsonl': jsonl(CHATS.map((chat) => ({ messages: withRoles(chat) }))),
  'prompts.jsonl': jsonl(PROMPTS.map((prompt, at) => ({ prompt, output_tokens: 9 + at }))),
  'batch.jsonl': jsonl(
    PROMPTS.map((content, at) => ({
      custom_id: `request-${at}`,
      method: 'POST',
      url: '/v1/chat/completions',
      body: { model: 'm', messages: [{ role: 'user', content }], max_tokens: 9, temperature: 0.5 },
    })),
  ),
  'mooncake.jsonl': jsonl([
    { timestamp: 0, input_length: 1100, output_length: 5, hash_ids: [1, 2, 3] },
    { timestamp: 1500, input_length: 600, output_length: 6, hash_ids: [1, 4] },
    { timestamp: 2250, input_length: 1030, output_length: 7, hash_ids: [1, 2, 3] },
  ]),
  'verse.txt': [
    'When morning light has crossed the café floor,',
    'And all the cups stand ready, row on row,',
    'The baker’s boy comes knocking at the door',
    '',
  ].join('\n'),
  ...Object.fromEntries(Object.entries(TABLES).map(([name, rows]) => [name, csv(rows)])),
};
