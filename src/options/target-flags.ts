import type { JsonObject } from '../core/json.js';
import type { FlagGroup, OneOrMore, Typed } from '../io/flags.js';

export interface TargetOptions {
  readonly url?: OneOrMore<string>;
  readonly backend?: string;
  readonly model?: OneOrMore<string>;
  readonly simulate?: boolean;
  readonly endpoint?: string;
  readonly apiKey?: string;
  readonly header?: OneOrMore<string> | Readonly<Record<string, string>>;
  readonly extraBody?: string | JsonObject;
  readonly bodyStyle?: string;
  readonly stream?: boolean;
  readonly ignoreEos?: boolean;
  readonly requestIdHeader?: string;
  readonly caFile?: string;
  readonly insecure?: boolean;
  readonly proxy?: string;
  readonly connectTimeout?: Typed;
  readonly connectionReuse?: string;
}

export const TARGET_FLAGS: FlagGroup = {
  title: 'Server',
  flags: [
    {
      usage: '--url <url>',
      help: 'host, base or full route; repeat it for replicas (default: the built-in simulator)',
      repeatable: true,
      env: 'LOADGEN_URL',
    },
    {
      usage: '--backend <name>',
      help: 'wire format, or the path of a template or module (default: what the route implies, else openai-chat)',
    },
    {
      usage: '--model <name[=weight]>',
      help: "repeat it for a mix (default: the server's only base model)",
      repeatable: true,
    },
    { usage: '--simulate', help: 'use the built-in simulator, even with --model or --slo' },
    { usage: '--endpoint <path>', help: "the route under --url, in place of the back end's" },
    { usage: '--api-key <key>', help: 'never printed or stored', env: 'OPENAI_API_KEY' },
    {
      usage: '--header <name:value>',
      help: 'repeatable; values are never printed or stored',
      repeatable: true,
    },
    { usage: '--extra-body <json>', help: 'fields laid over every body; null removes a field' },
    {
      usage: '--body-style <tool>',
      help: 'spell OpenAI bodies as vllm or genai-perf does',
    },
    { usage: '--no-stream', help: 'ask for whole replies, which have no TTFT' },
    {
      usage: '--ignore-eos',
      help: 'ask the server to go on to the output limit (default: if it can)',
    },
    { usage: '--no-ignore-eos', help: 'let replies end where the model ends them' },
    {
      usage: '--request-id-header <name>',
      help: "send <conversation>-<turn> in this header, to join results with the server's log",
    },
    { usage: '--ca-file <pem>', help: "trust these certificates, in place of the system's" },
    { usage: '--insecure', help: "do not verify the server's certificate" },
    {
      usage: '--proxy <url>',
      help: 'go through this HTTP proxy; HTTP_PROXY and the like are never used for load',
    },
    { usage: '--connect-timeout <duration>', help: 'for opening a connection (default: 10s)' },
    {
      usage: '--connection-reuse <mode>',
      help: 'pooled, or never to open a connection for each request (default: pooled)',
    },
  ],
};
