/** The building blocks of a page, styled by `assets/report.css`. */
import { type Content, type Html, html } from './markup.js';

export type Tone = 'good' | 'warn' | 'bad' | 'neutral';

export function section(title: string, ...content: readonly Content[]): Html {
  return html`<section><h2>${title}</h2>${content}</section>\n`;
}

export function note(text: Content): Html {
  return html`<p class="note">${text}</p>`;
}

export function codeBlock(text: string): Html {
  return html`<pre><code>${text}</code></pre>`;
}

export function toned(tone: Tone, text: Content): Html {
  return html`<span class="${tone}">${text}</span>`;
}

/** A verdict in a box, with its reasons. */
export function callout(tone: Tone, headline: string, reasons: readonly Content[] = []): Html {
  const items = reasons.map((reason) => html`<li>${reason}</li>`);
  const list = items.length > 0 && html`<ul>${items}</ul>`;
  return html`<div class="callout ${tone}"><strong>${headline}</strong>${list}</div>\n`;
}

export interface KeyFigure {
  readonly label: string;
  readonly value: string;
  readonly detail?: string;
}

export function keyFigures(figures: readonly KeyFigure[]): Html {
  const tiles = figures.map(
    ({ label, value, detail }) =>
      html`<div><dt>${label}</dt><dd>${value}</dd><dd class="note">${detail}</dd></div>`,
  );
  return html`<dl class="figures">${tiles}</dl>\n`;
}

/** The first row is the header. Columns after `leftColumns` are right-aligned numbers. */
export function table(rows: readonly (readonly Content[])[], leftColumns = 1): Html {
  const [header = [], ...body] = rows;
  const kind = (column: number): string => (column < leftColumns ? 'text' : 'number');
  const heads = header.map((cell, column) => html`<th class="${kind(column)}">${cell}</th>`);
  const lines = body.map(
    (row) => html`<tr>${row.map((cell, at) => html`<td class="${kind(at)}">${cell}</td>`)}</tr>\n`,
  );
  return html`<div class="table"><table><thead><tr>${heads}</tr></thead><tbody>${lines}</tbody></table></div>\n`;
}

export function facts(rows: readonly (readonly [label: string, text: Content])[]): Html {
  const lines = rows.map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`);
  return html`<dl class="facts">${lines}</dl>\n`;
}

/** A link to a file, by its path from the page. */
export function link(path: string, text: string): Html {
  return html`<a href="${path.split('/').map(encodeURIComponent).join('/')}">${text}</a> `;
}

export function runLink(folder: string): Html {
  return link(`${folder}/report.html`, /\d+/.exec(folder)?.[0] ?? folder);
}

/** Appends a column to a table whose first row is its heading. */
export function withColumn(
  rows: readonly (readonly string[])[],
  heading: string,
  cells: readonly Content[],
): Content[][] {
  return rows.map((row, index) => [...row, index === 0 ? heading : cells[index - 1]]);
}
