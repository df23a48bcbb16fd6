/** Each form of a comparison, whether of runs or of studies. */
import { EXIT } from '../../core/errors.js';
import { COMPARISON_NAME, comparisonReport } from '../../report/ci/comparison.js';
import type { CiReport, CiSource } from '../../report/ci/files.js';
import { comparisonPage } from '../../report/compare/page.js';
import { comparisonMarkdown, comparisonText } from '../../report/compare/text.js';
import type { ComparedFolders } from './folders.js';
import type { StudyComparison } from './studies.js';
import { studiesMarkdown, studiesPage, studiesText, studyConclusions } from './studies-report.js';

export async function renderComparison(
  compared: ComparedFolders,
  format: 'text' | 'markdown' | 'html',
): Promise<string> {
  if (compared.kind === 'studies') {
    const renderers = { text: studiesText, markdown: studiesMarkdown, html: studiesPage };
    return renderers[format](compared.comparison);
  }
  const renderers = { text: comparisonText, markdown: comparisonMarkdown, html: comparisonPage };
  return renderers[format](compared.comparison, compared.measured);
}

function studiesReport(comparison: StudyComparison): CiReport {
  const detail = ['A comparison of studies has no gate.', ...studyConclusions(comparison)].join(
    ' ',
  );
  return {
    suite: {
      name: COMPARISON_NAME,
      exitCode: EXIT.done,
      checks: [{ name: 'gate', outcome: 'inconclusive', detail }],
      durationS: null,
      output: studiesText(comparison),
    },
    markdown: studiesMarkdown(comparison),
  };
}

export const COMPARISON_SOURCE: CiSource<ComparedFolders> = {
  name: COMPARISON_NAME,
  reportsOf: (compared) => [
    compared.kind === 'runs' ? comparisonReport(compared) : studiesReport(compared.comparison),
  ],
};
