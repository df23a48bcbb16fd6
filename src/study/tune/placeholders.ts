/** `{name}` in a command, its environment or the run's options stands for a setting's value. */
import type { JsonObject } from '../../core/json.js';

/** Does not match JSON, a shell's `${NAME}` or a template's `{{name}}`. */
const PLACEHOLDER = /(?<![${])\{([A-Za-z_][\w.-]*)\}/g;

export function placeholdersIn(value: unknown): string[] {
  const texts = [value].flat().filter((item) => typeof item === 'string');
  return texts.flatMap((text) => [...text.matchAll(PLACEHOLDER)].map(([, name]) => name as string));
}

export function asArgument(value: unknown): string {
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

function fillText(text: string, values: JsonObject): string {
  return text.replace(PLACEHOLDER, (whole, name: string) =>
    Object.hasOwn(values, name) ? asArgument(values[name]) : whole,
  );
}

/** An argument that is only a placeholder expands a list to several arguments, and null to none. */
export function fillArgv(argv: readonly string[], values: JsonObject): string[] {
  return argv.flatMap((arg) => {
    const [name] = placeholdersIn(arg);
    const value = arg === `{${name}}` ? values[name as string] : undefined;
    if (value === null) return [];
    return Array.isArray(value) ? value.map(asArgument) : [fillText(arg, values)];
  });
}

/** Fills the strings among an object's values, including those in lists. */
export function fillValues<Values extends object>(object: Values, values: JsonObject): Values {
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    return typeof value === 'string' ? fillText(value, values) : value;
  };
  const entries = Object.entries(object).map(([key, value]) => [key, fill(value)]);
  return Object.fromEntries(entries) as Values;
}
