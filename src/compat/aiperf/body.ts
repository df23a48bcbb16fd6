/** Translates the flags that shape a request's body: streaming, the output limit and extra fields. */

import { type JsonObject, mergeJson } from '../../core/json.js';
import { readSwitch } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { NO_LIMIT, readExtraInput } from '../common-settings.js';
import type { AiperfArgs } from './args.js';

/** The Messages API requires a limit. */
const MESSAGES_OUTPUT_TOKENS = 1024;
const LIMIT_FIELD = /^max_(completion_|output_|new_)?tokens$/;
const UNLIMITED_BODIES: Readonly<Record<string, JsonObject>> = {
  responses: { max_tokens: null, max_output_tokens: null },
  huggingface_generate: { max_tokens: null, parameters: { max_new_tokens: null } },
};

/** A value may hold several pairs, with commas between them. */
function readExtraInputs({ line }: AiperfArgs): JsonObject {
  const items = line
    .all('--extra-inputs')
    .flatMap((value) => (/[{[]/.test(value) ? value : value.split(/,(?=\s*[\w.]+:)/)));
  const fields = items.flatMap((item) => readExtraInput(item.trim()));
  const isNull = (value: unknown): boolean =>
    typeof value === 'string' && /^(none|null)$/i.test(value);
  return Object.fromEntries(fields.map(([name, value]) => [name, isNull(value) ? null : value]));
}

/**
 * Recipes give `max_tokens` beside --osl, so a chat body has two limits. vLLM and SGLang then
 * obey `max_completion_tokens`, and loadgen takes the first limit of the body as the one asked for.
 */
function withBothLimits(args: AiperfArgs, fields: JsonObject, lengths: RunOptions): JsonObject {
  const { line, notifier } = args;
  const { max_tokens: older, ...others } = fields;
  const { outputTokens, workloads } = lengths;
  const isNewerSent = (outputTokens ?? workloads) !== undefined;
  if (typeof older !== 'number' || !isNewerSent || 'max_completion_tokens' in fields) return fields;

  const osl = line.typedName(workloads === undefined ? '--osl' : '--seq-dist');
  if (typeof outputTokens !== 'number') {
    notifier.note(
      `--extra-inputs max_tokens is not sent, since the lengths of ${osl} win over it.`,
    );
    return others;
  }
  if (outputTokens !== older) {
    notifier.note(`${osl} and --extra-inputs max_tokens differ. Most servers obey ${osl}.`);
  }
  return { max_completion_tokens: outputTokens, ...fields };
}

/** What stands in for a limit that no flag gives. */
function defaultLimit(args: AiperfArgs, fields: JsonObject, lengths: RunOptions): RunOptions {
  const { type, native, notifier } = args;
  const { outputTokens, workloads, dataset } = { ...lengths, ...native };
  const isInBody = Object.keys(fields).some((name) => LIMIT_FIELD.test(name));
  if (isInBody || (outputTokens ?? workloads ?? dataset ?? native.backend) !== undefined) return {};
  if (type.name === 'messages') return { outputTokens: MESSAGES_OUTPUT_TOKENS };
  notifier.note('No output limit is sent. --osl sets one.');
  return { extraBody: UNLIMITED_BODIES[type.name] ?? NO_LIMIT };
}

function unlessEmpty(fields: JsonObject): JsonObject | undefined {
  return Object.keys(fields).length === 0 ? undefined : fields;
}

/** `lengths` holds the translated prompts. */
export function translateBody(args: AiperfArgs, lengths: RunOptions): RunOptions {
  const { line, type, native } = args;
  const extra = readExtraInputs(args);
  if (type.task !== 'generate') return { extraBody: unlessEmpty(extra) };

  const { stream: streamField, ...withEos } = extra;
  const { ignore_eos: ignoreEos, ...withoutEos } = withEos;
  const isEosNative = type.backend.startsWith('openai-') && ignoreEos === true;
  const given = isEosNative ? withoutEos : withEos;
  const stream = readSwitch('--extra-inputs stream', streamField ?? line.has('--streaming'));
  const isChat = type.name === 'chat' && native.backend === undefined;
  const hasNewerLimit = isChat && !line.has('--use-legacy-max-tokens');

  const fields = hasNewerLimit ? withBothLimits(args, given, lengths) : given;
  const limit = defaultLimit(args, fields, lengths);
  const usage = stream && isChat && line.has('--per-chunk-usage');
  const own = {
    ...(limit.extraBody as JsonObject | undefined),
    ...(usage && { stream_options: { continuous_usage_stats: true } }),
  };
  const isNested = type.name === 'huggingface_generate' && unlessEmpty(fields) !== undefined;
  return {
    ...limit,
    stream,
    ignoreEos: isEosNative,
    bodyStyle: hasNewerLimit ? 'aiperf' : undefined,
    extraBody: unlessEmpty(mergeJson(own, isNested ? { parameters: fields } : fields)),
  };
}
