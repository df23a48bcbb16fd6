/** Building blocks for the HTML reports of studies. */
import { type Content, type Html, html } from '../report/html/markup.js';

/** A link to a file in the study's folder. */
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
