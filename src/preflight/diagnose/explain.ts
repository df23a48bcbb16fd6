/** Turns a failed probe into an error with the problem, the server's message and a fix. */
import type { UserError } from '../../core/errors.js';
import { userOutputLimit } from '../../core/output-limit.js';
import type { Target } from '../../core/plan.js';
import { formatMs, formatNumber, printable } from '../../io/text.js';
import {
  evidenceOf,
  type FailureContext,
  isLimitTooLow,
  isNotReady,
  isTooLong,
  requestLine,
  statedLimits,
} from '../probes/failure.js';
import { preflightError } from '../settings.js';
import { commandWith } from './command-hint.js';
import { type Cause, explainConnection } from './explain-connection.js';
import { contentAdvice } from './explain-content.js';
import { explainModel } from './explain-model.js';
import { explainFormat, explainMissing, explainRoute, otherApiAdvice } from './explain-route.js';

const SEND_ANYWAY = '--no-preflight sends the load anyway.';

function lengthAdvice({ replica, result }: FailureContext): string {
  if (result.status === 413)
    return 'Send shorter prompts, or raise the limit on body size in the server or its proxy.';
  const { contextLimit: limit, inputLimit } = statedLimits(result.failure.message);
  if (replica.plan.workload.parts.some((part) => part.dataset !== null)) {
    return `Add --context-limit ${limit ?? inputLimit ?? 'TOKENS'} --too-long drop, and --tokenizer so that lengths are exact.`;
  }
  if (limit === null && inputLimit !== null) {
    return `Keep --input-tokens under ${formatNumber(inputLimit)}, chat template included, or give the server a higher input limit.`;
  }
  const maximum =
    limit === null ? 'less' : `at most ${formatNumber(limit)}, chat template included`;
  return `Make --input-tokens and --output-tokens add up to ${maximum}, or give the server a higher context limit.`;
}

function explainLength(context: FailureContext): UserError {
  const { inputTokens, outputTokens } = context.turn;
  const prompt =
    inputTokens === null ? 'its prompt' : `a prompt of about ${formatNumber(inputTokens)} tokens`;
  return preflightError('context-too-long', {
    problem: `A request is too long for the server: ${prompt}, with an output limit of ${formatNumber(outputTokens)}.`,
    evidence: evidenceOf(context.result),
    fix: lengthAdvice(context),
  });
}

function keyAdvice({ replica }: FailureContext): string {
  const { options, headers } = replica.secrets;
  if (options.apiKey !== undefined)
    return 'Check the key in --api-key or OPENAI_API_KEY, and that it may use this model.';
  const sent = Object.keys(headers).length > 0 ? 'Check --header, or give' : 'Give';
  return `${sent} a key with --api-key or OPENAI_API_KEY. For a key in another header, use --header 'NAME: VALUE'.`;
}

/** Preflight never drops a field that the user set, so the user must correct a rejected one. */
function userFieldAdvice(target: Target, message: string): string | null {
  const field = Object.keys(target.extraBody).find((name) => message.split(/\W+/).includes(name));
  if (field !== undefined) return `Change or remove "${printable(field)}" in --extra-body.`;
  if (target.ignoreEos === true && message.includes('ignore_eos')) return 'Leave out --ignore-eos.';
  if (target.stream && /\bstream(ing)?\b/i.test(message))
    return 'If the server cannot stream, add --no-stream.';
  return null;
}

async function refusalAdvice(context: FailureContext): Promise<string> {
  const { replica, result } = context;
  const { plan } = replica;
  const message = result.failure.message;
  if (isLimitTooLow(result)) {
    const flag = userOutputLimit(plan.target) === null ? '--output-tokens' : 'it in --extra-body';
    return `The server wants an output limit above ${formatNumber(context.turn.outputTokens)}. Raise ${flag}.`;
  }
  if (/auto-tool-choice|tool-call-parser|--jinja/.test(message)) {
    return `Start the server with the flags that it names. To measure it without parsing tool calls, add --extra-body '{"tool_choice":"none"}'`;
  }
  if (plan.target.backend === 'openai-chat' && /chat.template/i.test(message)) {
    const urls = plan.target.endpoints.map(({ origin, base }) => origin + base);
    const changes = { '--url': urls, '--backend': ['openai-completions'], '--endpoint': [] };
    return `A model without a chat template takes plain prompts. Try:\n  ${commandWith(replica, changes)}`;
  }
  return (
    contentAdvice(context) ??
    userFieldAdvice(plan.target, message) ??
    (await otherApiAdvice(context)) ??
    "Check that --backend matches the server's API, and read the server's log. Add -v to see what was sent."
  );
}

async function explainEmpty(
  { replica, result }: FailureContext,
  evidence: string,
): Promise<UserError> {
  // Prose in the body means that the back end reads the wrong field, not that the reply is empty.
  const hasText = /"[^"]*\p{L} \p{L}[^"]*"/u.test(result.responseBody);
  if (hasText) return explainFormat(replica, result);
  return preflightError('empty-reply', {
    problem:
      'The server accepts requests, but its replies hold no text, so there is nothing to time.',
    evidence,
    fix:
      `Check that the service returns what it generates. ${SEND_ANYWAY}\n` +
      'A model with hidden reasoning tokens needs a higher --output-tokens.',
  });
}

/** Failures that mean the same on every server; null for any other. */
function commonCause(context: FailureContext): Cause | null {
  const { failure } = context.result;
  const { kind, message } = failure;
  if (/^(http-40[13]|grpc-(7|16))$/.test(kind)) {
    return ['not-authorized', 'The server did not authorize the request.', keyAdvice(context)];
  }
  if (/^(http-(429|529)|grpc-8)$/.test(kind)) {
    const fix = `Check its quota, and what else is sending it load. ${SEND_ANYWAY}`;
    return ['server-overloaded', 'The server is rate-limited or overloaded before any load.', fix];
  }
  if (isNotReady(failure)) {
    const fix = 'Check its log, and that of any gateway in front of it.';
    return ['server-not-ready', 'The server is not ready.', fix];
  }
  if (kind.startsWith('http-3')) {
    const fix = 'Put the final address in --url. If that is a login page, give an API key instead.';
    return ['redirected', 'The server redirects the request, which would add to its latency.', fix];
  }
  if (/plain HTTP request was sent to HTTPS|HTTP request to an HTTPS server/i.test(message)) {
    return ['wrong-scheme', 'This port expects TLS.', 'Start --url with https://'];
  }
  if (kind === 'truncated') {
    const fix = "Read the server's log, and check any proxy in between. Add -v to see the reply.";
    return ['reply-cut', 'The reply ended before it was complete.', fix];
  }
  return null;
}

export async function explainProbe(context: FailureContext): Promise<UserError> {
  const { replica, result } = context;
  const { plan, endpoint } = replica;
  const { kind } = result.failure;

  if (kind === 'timeout') {
    return preflightError('probe-timeout', {
      problem: `The server did not finish one request in the ${formatMs(plan.load.timeoutMs)} of --timeout.`,
      evidence: `${requestLine(result)}: ${result.failure.message}`,
      fix: 'Check that the server is not stuck or overloaded. If it loads models on demand, raise --timeout.',
    });
  }
  if (result.status === null && !kind.startsWith('grpc-')) {
    return explainConnection(plan.target, endpoint, result.failure, requestLine(result));
  }

  const evidence = evidenceOf(result);
  const cause = commonCause(context);
  if (cause) {
    const [code, problem, fix] = cause;
    return preflightError(code, { problem, evidence, fix });
  }
  const aboutModel = explainModel(context);
  if (aboutModel) return aboutModel;
  if (isTooLong(result)) return explainLength(context);
  if (result.status === 404 || result.status === 405) return explainRoute(replica, result);
  if (kind === 'empty') return explainEmpty(context, evidence);
  if (kind === 'bad-frame' || kind === 'too-large') return explainFormat(replica, result);
  return (
    (await explainMissing(context)) ??
    preflightError('request-refused', {
      problem: 'The server answered a probe with an error.',
      evidence,
      fix: await refusalAdvice(context),
    })
  );
}
