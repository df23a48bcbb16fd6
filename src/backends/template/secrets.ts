import { isJsonObject, leavesOf, tryParseJson } from '../../core/json.js';
import { isHarmless, secretsInQuery, secretsInText } from '../../core/secret-names.js';
import { separateBody } from '../../core/withhold.js';
import { literalParts } from './placeholders.js';
import type { Template } from './read.js';

function secretsInFields(fields: object): string[] {
  return Object.entries(fields).flatMap(([name, value]) =>
    leavesOf(value)
      .map(String)
      .filter((text) => !isHarmless(name, text)),
  );
}

/** Text with spaces is part of the prompt, unless it is named like a key. */
function secretsInBody(body: unknown): string[] {
  const fields = typeof body === 'string' ? tryParseJson(body) : body;
  if (!isJsonObject(fields)) return leavesOf(body).map(String).flatMap(secretsInText);

  const { keys, withheld } = separateBody(fields);
  const words = Object.values(withheld).filter((text) => !/\s/.test(text));
  return [...leavesOf(keys).map(String), ...words];
}

/** The fixed values in a template's request that are not known to be harmless. */
export function templateSecrets({ path, query, headers, body }: Template): string[] {
  const values = [
    ...secretsInQuery(path.split(/\?(.*)/s)[1] ?? ''),
    ...secretsInFields(query),
    ...secretsInFields(headers),
    ...secretsInBody(body),
  ];
  return values.flatMap(literalParts);
}
