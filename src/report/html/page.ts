import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { versionOf } from '../../core/version.js';
import { type Content, Html, html } from './markup.js';

export interface Page {
  readonly title: string;
  readonly subtitle?: Content;
  /** Labels the page, and every image saved from it, as simulated. */
  readonly simulated: boolean;
  readonly body: Content;
}

async function readAssets(): Promise<{ script: string; style: string }> {
  const { resolve } = createRequire(import.meta.url);
  const ours = join(dirname(resolve('loadgen/package.json')), 'src/report/html/assets');
  const library = dirname(resolve('uplot/package.json'));
  const [licence, libraryScript, annotations, ourScript, libraryStyle, ourStyle] =
    await Promise.all(
      [
        join(library, 'LICENSE'),
        join(library, 'dist/uPlot.iife.min.js'),
        join(ours, 'annotations.js'),
        join(ours, 'report.js'),
        join(library, 'dist/uPlot.min.css'),
        join(ours, 'report.css'),
      ].map((path) => readFile(path, 'utf8')),
    );
  // uPlot hands this to Intl as it loads, which throws on a tag such as "en-US@posix".
  const locale = "Object.defineProperty(navigator, 'language', { value: 'en-US' });";
  const script = [locale, `/* uPlot: ${licence} */`, libraryScript, annotations, ourScript].join(
    '\n',
  );
  // Browsers normalise line endings before they hash a script for the Content Security Policy.
  return { script: script.replace(/\r\n?/g, '\n'), style: `${libraryStyle}\n${ourStyle}` };
}

/** A self-contained page. Its Content Security Policy blocks other scripts and all fetches. */
export async function renderPage({ title, subtitle, simulated, body }: Page): Promise<string> {
  const { script, style } = await readAssets();
  const hash = createHash('sha256').update(script).digest('base64');
  const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data:`;
  const badge = simulated && html`<span class="badge">SIMULATED</span> `;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${simulated && 'SIMULATED: '}${title}</title>
<link rel="icon" href="data:,">
<style>${new Html(style)}</style>
</head>
<body data-mark="${simulated && 'SIMULATED'}">
<header><h1>${badge}${title}</h1><p class="note">${subtitle}</p></header>
<main>${body}</main>
<footer class="note">Made by loadgen ${versionOf('loadgen')}.</footer>
<script>${new Html(script)}</script>
</body>
</html>
`.markup;
}
