/**
 * Cuts JSON into the source text of its parts. Parsing and printing again would change numbers,
 * escapes, spacing and the order of keys. Every text given here must be valid JSON.
 */

/** The place after the string whose opening quote is at `start`. */
function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); ; quote = json.indexOf('"', quote + 1)) {
    let before = quote;
    while (json[before - 1] === '\\') before--;
    if ((quote - before) % 2 === 0) return quote + 1;
  }
}

/** The items of a list, or the `"name": value` members of an object, with the space around them. */
function partsOf(json: string): string[] {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    const closes = character === '}' || character === ']';
    if (depth === 1 && (closes || character === ',')) {
      parts.push(json.slice(start, at));
      start = at + 1;
    }

    if (character === '"') at = endOfString(json, at) - 1;
    else if (closes) depth--;
    else if ((character === '{' || character === '[') && depth++ === 0) start = at + 1;
  }
  return parts.filter((part) => part.trim() !== '');
}

/** Gives the source of each item of a list. The list is cut once, and only if one is asked for. */
export function itemSources(list: () => string | undefined): (index: number) => string | undefined {
  let items: string[] | undefined;
  return (index) => {
    items ??= partsOf(list() ?? '');
    return items[index]?.trim();
  };
}

function splitMember(member: string): { name: string; value: string } {
  const end = endOfString(member, member.indexOf('"'));
  const value = member.slice(member.indexOf(':', end) + 1).trim();
  return { name: JSON.parse(member.slice(0, end)), value };
}

/** The source of an object's member, or of a list's item. As in `JSON.parse`, a name's last value wins. */
export function sourceAt(json: string, key: string): string | undefined {
  const parts = partsOf(json);
  if (json.trimStart().startsWith('[')) return parts[Number(key)]?.trim();
  return parts.map(splitMember).findLast(({ name }) => name === key)?.value;
}

/** An object in which some members have this source instead, or are removed by a null. */
export function withMembers(json: string, changes: ReadonlyMap<string, string | null>): string {
  if (changes.size === 0) return json;
  const kept = partsOf(json).filter((member) => !changes.has(splitMember(member).name));
  const added = [...changes].flatMap(([name, source]) =>
    source === null ? [] : [`${JSON.stringify(name)}:${source}`],
  );
  return `{${[...kept, ...added].join(',')}}`;
}
