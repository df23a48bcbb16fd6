import { isJsonObject, type JsonObject, listOf, tryParseJson } from '../core/json.js';
import { HttpError } from './http-error.js';
import { mediaWords } from './media.js';
import { Prompt, type PromptMessage } from './prompt.js';
import { askedCode } from './reply-script.js';
import type { SimSettings } from './settings.js';

export type Route = 'chat' | 'completions' | 'transcriptions';

export interface CompletionRequest {
  readonly route: Route;
  readonly model: string;
  readonly prompt: Prompt;
  readonly maxTokens: number;
  readonly isStreamed: boolean;
  readonly includesUsage: boolean;
  /** The code that the prompt asks for, as `--check-answers` does. */
  readonly code?: string | null;
  /** For embeddings and rerank: the body of a reply that holds this share of the results. */
  readonly batchReply?: (share: number, hasUsage: boolean) => string;
}

const DEFAULT_MAX_TOKENS = { chat: 128, completions: 16, transcriptions: 128 };

export function invalid(param: string, wanted: string): HttpError {
  return new HttpError(400, `\`${param}\` must be ${wanted}.`, param);
}

function readContent(content: unknown): string {
  if (typeof content === 'string') return content;
  if (content === undefined || content === null) return '';
  if (!Array.isArray(content)) throw invalid('content', 'a string or a list of parts');
  return content
    .filter(isJsonObject)
    .map((part) => (typeof part.text === 'string' ? part.text : mediaWords(part)))
    .join('\n');
}

/** Laid out with spaces, so that each name and value is a token, as it roughly is to a tokenizer. */
function jsonWords(value: unknown): string {
  return JSON.stringify(value).replace(/"([:,])/g, '"$1 ');
}

function functionOf(item: unknown, param: string): JsonObject {
  const given = isJsonObject(item) ? item.function : null;
  if (isJsonObject(given) && typeof given.name === 'string') return given;
  throw invalid(param, 'a list of objects, each with a named function');
}

/** Definitions come first in the prompt, so requests with other tools share no prefix. */
function readTools(tools: unknown): PromptMessage[] {
  const functions = listOf(tools ?? undefined).map((tool) => functionOf(tool, 'tools'));
  return functions.length === 0 ? [] : [{ role: 'tools', text: jsonWords(functions) }];
}

function readCall(call: unknown): string {
  const { name, arguments: text } = functionOf(call, 'tool_calls');
  const args = typeof text === 'string' ? tryParseJson(text || '{}') : undefined;
  if (args === undefined) throw invalid('arguments', 'JSON text');
  return `${name} ${jsonWords(args)}`;
}

function readMessages(messages: unknown): PromptMessage[] {
  if (!Array.isArray(messages) || messages.length === 0) {
    throw invalid('messages', 'a list of one or more messages');
  }
  return messages.map((message) => {
    if (!isJsonObject(message) || typeof message.role !== 'string') {
      throw invalid('messages', 'a list of objects, each with a role');
    }
    if (message.role === 'tool' && typeof message.tool_call_id !== 'string') {
      throw invalid('tool_call_id', 'given with the role `tool`');
    }
    const calls = listOf(message.tool_calls ?? undefined).map(readCall);
    return { role: message.role, text: [readContent(message.content), ...calls].join('\n') };
  });
}

function readPromptText(prompt: unknown): string {
  const only: unknown = Array.isArray(prompt) && prompt.length === 1 ? prompt[0] : prompt;
  if (typeof only === 'string') return only;
  if (Array.isArray(prompt) && prompt.every(Number.isInteger)) return prompt.join(' ');
  throw invalid('prompt', 'one string or one list of token ids');
}

export function readModel(requested: unknown, { models, adapters }: SimSettings): string {
  const model = requested ?? models[0];
  if (typeof model !== 'string') throw invalid('model', 'a string');
  if (models.includes(model) || adapters.includes(model)) return model;
  throw new HttpError(404, `The model \`${model}\` does not exist.`, 'model');
}

function readMaxTokens(body: JsonObject, route: Route, input: number, context: number): number {
  const fallback = Math.max(1, Math.min(DEFAULT_MAX_TOKENS[route], context - input));
  const output =
    (route === 'chat' ? body.max_completion_tokens : null) ?? body.max_tokens ?? fallback;
  if (typeof output !== 'number' || !Number.isInteger(output) || output < 1) {
    throw invalid('max_tokens', 'a whole number of at least 1');
  }
  if (input + output <= context) return output;
  throw new HttpError(
    400,
    `This model's maximum context length is ${context} tokens. However, you requested ` +
      `${input + output} tokens (${input} in the messages, ${output} in the completion).`,
  );
}

export function readBody(bytes: Buffer): JsonObject {
  const body = tryParseJson(bytes.toString());
  if (isJsonObject(body)) return body;
  throw new HttpError(400, 'The body must be a JSON object.');
}

/** Reads an OpenAI request, rejecting what vLLM rejects. Unknown fields are ignored. */
export function readCompletionRequest(
  bytes: Buffer,
  route: Route,
  settings: SimSettings,
): CompletionRequest {
  const body = readBody(bytes);
  const model = readModel(body.model, settings);
  const input =
    route === 'chat'
      ? [...readTools(body.tools), ...readMessages(body.messages)]
      : readPromptText(body.prompt);
  const prompt = new Prompt(input, model, settings.cache.blockSize);
  if (prompt.tokens === 0) throw invalid('prompt', 'at least one token long');
  const maxTokens = readMaxTokens(body, route, prompt.tokens, settings.contextTokens);

  const isStreamed = body.stream === true;
  const options = isJsonObject(body.stream_options) ? body.stream_options : null;
  if (options && !isStreamed) throw invalid('stream_options', 'absent unless `stream` is true');
  if ((body.n ?? 1) !== 1) throw invalid('n', '1 on this simulator');
  const includesUsage = !isStreamed || options?.include_usage === true;
  return { route, model, prompt, maxTokens, isStreamed, includesUsage, code: askedCode(input) };
}
