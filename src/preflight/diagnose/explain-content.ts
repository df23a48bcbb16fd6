/** Advice for a request that a server refuses for its tools or its media. */
import { isJsonObject, listOf } from '../../core/json.js';
import { hasMedia } from '../../core/media.js';
import { printable } from '../../io/text.js';
import type { FailureContext } from '../probes/failure.js';

const SCHEMA_TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const MAX_DEPTH = 32;

/** The first `type` that JSON Schema does not have, such as Python's `dict`. */
function unknownType(schema: unknown, depth = 0): string | undefined {
  if (!isJsonObject(schema) || depth > MAX_DEPTH) return undefined;
  const own = listOf(schema.type).find((type) => !SCHEMA_TYPES.includes(String(type)));
  if (own !== undefined) return String(own);

  const properties = isJsonObject(schema.properties) ? Object.values(schema.properties) : [];
  const inner = [...properties, schema.items, schema.anyOf, schema.oneOf, schema.allOf].flat();
  return inner.map((part) => unknownType(part, depth + 1)).find((type) => type !== undefined);
}

function schemaAdvice({ turn, result }: FailureContext): string | null {
  if (!/schema/i.test(result.failure.message)) return null;
  for (const { name, parameters } of turn.tools ?? []) {
    const type = unknownType(parameters);
    if (type === undefined) continue;
    return (
      `The tool "${printable(name, 80)}" has "type": "${printable(type, 80)}" in its parameters, which is not JSON Schema, ` +
      'and loadgen sends tools as they are written.\n' +
      `Correct the dataset's types to those of JSON Schema: ${SCHEMA_TYPES.join(', ')}.`
    );
  }
  return null;
}

function mediaAdvice({ replica, turn, result }: FailureContext): string | null {
  const isFromDataset = replica.plan.workload.parts.some((part) => part.dataset?.media);
  const isAboutMedia = /image|audio|video|modal|vision/i.test(result.failure.message);
  if (!isFromDataset || !hasMedia(turn) || !isAboutMedia) return null;
  return "The dataset's rows have media. If the model takes only text, add --no-dataset-media.";
}

export function contentAdvice(context: FailureContext): string | null {
  return schemaAdvice(context) ?? mediaAdvice(context);
}
