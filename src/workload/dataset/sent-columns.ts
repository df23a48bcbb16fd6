/** The columns that a template or module sends by name. */
import { isJsonObject, type JsonObject } from '../../core/json.js';
import { closest, printable } from '../../io/text.js';
import type { Row } from './row.js';
import { NoPrompt } from './row-content.js';
import { hasLargeInteger } from './row-json.js';
import { BadRow, quoted } from './table.js';

function pickColumns(row: JsonObject, names: readonly string[]): JsonObject {
  const present = Object.keys(row);
  const missing = names.find((name) => !present.includes(name));
  if (missing !== undefined) {
    const guess = closest(missing, present);
    const hint = guess === null ? '' : ` (perhaps ${quoted(guess)})`;
    const among = printable(present.join(', '), 200);
    throw new BadRow(`the back end sends ${quoted(missing)}${hint}, which is not among: ${among}`);
  }

  const large = names.find((name) => hasLargeInteger(row[name]));
  if (large !== undefined) {
    throw new BadRow(`${quoted(large)} has a whole number above 2^53; save it as text`);
  }
  return Object.fromEntries(names.map((name) => [name, row[name]]));
}

/** A row need not have a prompt. Its length is then that of the columns that are sent. */
function readOrJoin(row: JsonObject, columns: JsonObject, read: (value: unknown) => Row): Row {
  try {
    return read(row);
  } catch (error) {
    if (!(error instanceof NoPrompt)) throw error;
    const asText = (value: unknown): string =>
      typeof value === 'string' ? value : JSON.stringify(value);
    return read({ ...row, prompt: Object.values(columns).map(asText).join('\n') });
  }
}

/** Adds the named columns to each row that `read` gives. */
export function withColumns(
  read: (value: unknown) => Row,
  names: readonly string[],
): (value: unknown) => Row {
  return (value) => {
    if (value instanceof BadRow) throw value;
    if (!isJsonObject(value)) throw new BadRow('it has no columns for the back end to send');

    const columns = pickColumns(value, names);
    const row = readOrJoin(value, columns, read);
    if (row.sendMode === 'lengths') throw new BadRow('it has lengths and no text');
    return { ...row, columns, unsent: row.unsent.filter(({ name }) => !names.includes(name)) };
  };
}
