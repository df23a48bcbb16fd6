/** `{name}` in a command's words, its environment or a run's settings stands for a setting's value. */
import type { JsonObject } from '../../core/json.js';

/** It leaves alone JSON, a shell's `${NAME}` and the `{{name}}` of templates. */
const PLACEHOLDER = /(?<![${])\{([A-Za-z_][\w.-]*)\}/g;

export function placeholdersIn(value: unknown): string[] {
  const texts = [value].flat().filter((item) => typeof item === 'string');
  return texts.flatMap((text) => [...text.matchAll(PLACEHOLDER)].map(([, name]) => name as string));
}

export function asWord(value: unknown): string {
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

export function fillText(text: string, values: JsonObject): string {
  return text.replace(PLACEHOLDER, (whole, name: string) =>
    Object.hasOwn(values, name) ? asWord(values[name]) : whole,
  );
}

/** A word that is just a placeholder takes a list as several words, and null as none. */
export function fillWords(words: readonly string[], values: JsonObject): string[] {
  return words.flatMap((word) => {
    const [name] = placeholdersIn(word);
    const value = word === `{${name}}` ? values[name as string] : undefined;
    if (value === null) return [];
    return Array.isArray(value) ? value.map(asWord) : [fillText(word, values)];
  });
}

/** Fills the text among an object's values and lists. */
export function fillValues<Values extends object>(object: Values, values: JsonObject): Values {
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    return typeof value === 'string' ? fillText(value, values) : value;
  };
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key, fill(value)]),
  ) as Values;
}
