/** `report.html`: the verdict and the key figures, and then what explains them. */

import { join } from 'node:path';
import { severityOf } from '../core/codes.js';
import type { Finding } from '../core/finding.js';
import type { Plan } from '../core/plan.js';
import type { SloResult, Statistics, Summary } from '../core/summary.js';
import { counted, formatMs, formatNumber, formatShare, printable } from '../io/text.js';
import { writeAtomically } from '../io/write-file.js';
import { shellLine } from '../options/command.js';
import { readServerTimeline } from '../results/analysis/server-timeline.js';
import { missingRecords, openRun } from '../results/analysis/stored-run.js';
import { readTimeline, type Timeline } from '../results/analysis/timeline.js';
import { everySlo } from '../results/metrics/slo.js';
import { readRounds } from '../results/store/blocks.js';
import {
  callout,
  codeBlock,
  facts,
  type KeyFigure,
  keyFigures,
  note,
  section,
  type Tone,
  table,
  toned,
} from './html/blocks.js';
import { chartGrid } from './html/chart.js';
import { type Content, type Html, html } from './html/markup.js';
import { renderPage } from './html/page.js';
import {
  describeSteadyState,
  leadingRates,
  overviewRows,
  serverRows,
  smallFigure,
  workRates,
} from './overview.js';
import { describeLoad, describeTarget, describeWorkload } from './plan-text.js';
import { describeBreaches, sloStageRows } from './recovery.js';
import { distributionCharts, timelineCharts, workloadCharts } from './run-charts.js';
import { describeDate } from './setup.js';
import {
  breakdownsOf,
  figure,
  groupRows,
  isMeaningful,
  latencyRows,
  reportedMetrics,
  steadyRows,
} from './tables.js';
import { describeSlowdowns, workloadStageTables } from './tenants.js';
import { bySeverity, describeGate, describeSlo, headline } from './text.js';
import { describeUnexplained, ttftPartRows } from './ttft-parts.js';

const GLOSSARY_WITHOUT_TEXT =
  'e2e is the time from sending a request to the end of its reply. "From due" adds any wait in ' +
  'the client, as a user would have felt it. Only successes are counted.';
const GLOSSARY =
  'ttft is the time to the first token, ttfa to the first after any reasoning, and e2e to the ' +
  'last, from when the request was sent. ' +
  '"From due" adds any wait in the client, as a user would have felt it. tpot is the time per ' +
  'output token, and itl each gap between token events. Only successes are counted.';

function toneOf(summary: Summary): Tone {
  const { verdict, requests, gate, status, steady_state: steady } = summary;
  const slo = everySlo(summary);
  if (verdict.findings.some(({ code }) => code === 'bad-answers')) return 'bad';
  if (!verdict.trustworthy || requests.succeeded === 0 || slo.some(({ met }) => !met)) return 'bad';
  const isGrowing = steady?.found === false && steady.reason === 'queue-grew';
  const isClean = status === 'complete' && requests.succeeded === requests.due && !isGrowing;
  const hasCaveat =
    gate?.outcome === 'inconclusive' ||
    slo.some(({ breaches }) => breaches?.length) ||
    verdict.findings.some(({ severity }) => severity !== 'info');
  return isClean && !hasCaveat ? 'good' : 'warn';
}

function sloTone({ met, doubt, breaches }: SloResult): Tone {
  if (!met) return 'bad';
  return doubt === undefined && !breaches?.length ? 'good' : 'warn';
}

function sloLine(slo: SloResult): Html {
  const result = `SLO ${describeSlo(slo)}${slo.doubt ? ', which may be chance' : ''}`;
  return toned(sloTone(slo), [result, describeBreaches(slo).join(' ')].filter(Boolean).join('. '));
}

function describeUnsuccessful({ requests, errors: [topError] }: Summary): string | false {
  const counts = (['failed', 'cancelled', 'unsent', 'lost'] as const)
    .filter((outcome) => requests[outcome])
    .map((outcome) => `${formatNumber(requests[outcome] ?? 0)} ${outcome}`);
  if (counts.length === 0) return false;
  const cause =
    topError && ` The most common error is ${topError.kind}: ${printable(topError.message, 200)}`;
  return `Of ${counted(requests.due, 'request')}: ${counts.join(', ')}.${cause ?? ''}`;
}

function verdictBox(summary: Summary, plan: Plan, caveats: readonly Finding[]): Html {
  const { steady_state: steady, verdict } = summary;
  const growth = steady?.found === false && steady.reason === 'queue-grew' && steady.message;
  const isOverloaded = growth || verdict.findings.some(({ code }) => code === 'server-saturated');
  const sentences = [
    isOverloaded && 'Requests came faster than they were served.',
    headline({ ...summary, simulated: false }),
  ];
  const gate = describeGate(summary, plan);
  const reasons = [
    gate && `Gate: ${gate}`,
    ...everySlo(summary).map(sloLine),
    ...describeSlowdowns(summary).map((text) => `Slowdown of ${text}`),
    describeUnsuccessful(summary),
    growth,
    ...bySeverity([...verdict.findings, ...caveats]).map(
      ({ code, message }) => html`<b>${code}</b> (${severityOf(code)}): ${message}`,
    ),
  ];
  return callout(toneOf(summary), sentences.filter(Boolean).join(' '), reasons.filter(Boolean));
}

function latencyFigure(label: string, sent: Statistics | null, due?: Statistics | null): KeyFigure {
  if (sent === null) return { label, value: 'n/a', detail: 'not measured' };
  const hasClientWait = due && due.p50 > sent.p50 * 1.1 + 2;
  const detail = `p99 ${formatMs(sent.p99)}${hasClientWait ? `; median from due ${formatMs(due.p50)}` : ''}`;
  return { label, value: formatMs(sent.p50), detail };
}

function tpotFigure({ latency_ms, throughput }: Summary): KeyFigure {
  const tile = latencyFigure('Median TPOT', latency_ms.tpot);
  const perUser = throughput.output_tokens_per_s_per_user;
  if (perUser === null) return tile;
  return { ...tile, detail: `${tile.detail}; ${figure(perUser)} tokens/s per user` };
}

function headlineFigures(summary: Summary): KeyFigure[] {
  const { requests, load, latency_ms, goodput } = summary;
  const { throughput, cost, isSteady } = leadingRates(summary);
  const basis = isSteady ? 'steady state' : 'whole run';
  const hasText = summary.generates_text !== false;
  const price = hasText ? cost?.per_million_output_tokens : cost?.per_million_tokens;
  const outcomes = {
    label: 'Succeeded',
    value: formatNumber(requests.succeeded),
    detail: `of ${formatNumber(requests.due)} due`,
  };
  if (requests.succeeded === 0) {
    return [
      outcomes,
      { label: 'Failed', value: formatNumber(requests.failed) },
      { label: 'Cancelled', value: formatNumber(requests.cancelled) },
      { label: 'Unsent', value: formatNumber(requests.unsent) },
    ];
  }
  const offered = load.offered_rps === null ? '' : `; ${figure(load.offered_rps)} offered`;
  const figures = [
    outcomes,
    {
      label: 'Requests/s',
      value: figure(throughput.requests_per_s),
      detail: `${basis}${offered}`,
    },
    ...workRates(throughput).map(([unit, rate]) => ({
      label: unit.replace(/^./, (first) => first.toUpperCase()),
      value: figure(rate),
      detail: basis,
    })),
    hasText && latencyFigure('Median TTFT', latency_ms.ttft, latency_ms.ttft_from_due),
    hasText && tpotFigure(summary),
    latencyFigure('Median end to end', latency_ms.e2e, latency_ms.e2e_from_due),
    goodput && {
      label: 'Goodput',
      value: figure(throughput.goodput_rps),
      detail: `requests/s; ${formatShare(goodput.attainment)} met the limits`,
    },
    price && {
      label: 'Cost',
      value: smallFigure(price),
      detail: `per million ${hasText ? 'output' : 'input'} tokens; ${basis}`,
    },
  ];
  return figures.filter((one) => typeof one === 'object' && one !== null);
}

function ttftSection({ ttft_breakdown_ms: breakdown }: Summary): Content {
  if (!breakdown) return null;
  return section(
    'Where the time to the first token went',
    table(ttftPartRows(breakdown)),
    note(describeUnexplained(breakdown)),
  );
}

function latencySections(summary: Summary, timeline: Timeline): Content {
  if (summary.requests.succeeded === 0) return null;
  const { steady_state: steady, not_measured } = summary;
  const reasons = reportedMetrics(summary).map((metric) => {
    const reason = not_measured[`latency_ms.${metric}`];
    return reason && isMeaningful(metric, summary) && note(`${metric} is not measured. ${reason}.`);
  });
  return [
    section(
      'Latency of the whole run',
      note(summary.generates_text === false ? GLOSSARY_WITHOUT_TEXT : GLOSSARY),
      table(latencyRows(summary)),
      reasons,
      chartGrid(distributionCharts(timeline)),
    ),
    ttftSection(summary),
    steady &&
      section(
        'Steady state',
        html`<p>${describeSteadyState(steady)}</p>`,
        steady.found && table(steadyRows(steady, ['p50', 'p90', 'p99'])),
      ),
    breakdownsOf(summary).map(([title, groups]) =>
      section(
        `By ${title.toLowerCase()}`,
        note('Milliseconds, from sent.'),
        table(groupRows(title, groups, 200)),
      ),
    ),
  ];
}

function stageSection(summary: Summary): Content {
  const [header, ...rows] = sloStageRows(summary);
  if (header === undefined) return null;
  const coloured = rows.map((row) => {
    const result = row.at(-1);
    return [...row.slice(0, -1), toned(result === 'met' ? 'good' : 'bad', result)];
  });
  return section(
    'SLOs by stage',
    note('A request counts in the stage in which it was due. Only the whole run decides the gate.'),
    table([header, ...coloured], 2),
  );
}

function workloadSection(summary: Summary, plan: Plan, timeline: Timeline): Content {
  const [shown, all] = [timeline.workloads.size, Object.keys(summary.by_workload ?? {}).length];
  if (shown === 0 || timeline.records === 0) return null;
  const tables = workloadStageTables(summary, 200).map((rows) => table(rows));
  return section(
    'Each workload over time',
    note('A request is drawn at the time when it was due. A red line is an SLO.'),
    shown < all && note(`The charts show the first ${shown} of ${all} workloads.`),
    chartGrid(workloadCharts(summary, plan, timeline)),
    tables.length > 0 && [note('Milliseconds, from sent.'), tables],
  );
}

function errorSection({ errors }: Summary): Content {
  if (errors.length === 0) return null;
  const rows = errors.map((error) => [
    error.kind,
    error.url,
    error.message,
    formatNumber(error.count),
  ]);
  return section('Errors', table([['Kind', 'From', 'Message', 'Requests'], ...rows], 3));
}

function closingSections(summary: Summary, plan: Plan): Content {
  const server = serverRows(summary);
  const pages = summary.server_metrics?.sources.map(({ url }) => url) ?? [];
  return [
    server.length > 0 &&
      section("The server's own metrics", facts(server), note(`From ${pages.join(', ')}.`)),
    section('This run', facts(overviewRows(summary, plan)), (plan.notes ?? []).map(note)),
    section(
      'To repeat it',
      codeBlock(shellLine(['loadgen', ...(plan.command ?? [])])),
      note(
        "Keys are left out. The same seed sends the same prompts, which a server's prefix cache may still hold.",
      ),
    ),
  ];
}

export const reportFile = (folder: string): string => join(folder, 'report.html');

/** Writes the report, and returns findings about records that are missing from the folder. */
export async function writeRunPage(folder: string, summary: Summary): Promise<Finding[]> {
  const run = await openRun(folder);
  const { plan } = run;
  const timeline = await readTimeline(run, summary);
  const startMs = Date.parse(summary.started_at ?? '');
  const server = await readServerTimeline(readRounds(folder), startMs, run.endUs / 1e6);
  const caveats = missingRecords(folder, timeline.records, summary);

  const legend = [
    summary.steady_state?.found && 'The shaded interval is the steady state.',
    summary.requests.succeeded > 0 &&
      'Each success is drawn at the time when it was due; a failure has no latency to draw.',
    plan.load.stages.length > 1 && 'Vertical lines divide the stages.',
    plan.slos.length > 0 &&
      'A red line is an SLO, which is judged over the whole run; a band on it shows when it was broken.',
    'Drag across a chart to zoom, and double-click to go back.',
  ];
  const charts = timeline.records > 0 && chartGrid(timelineCharts(summary, plan, timeline, server));
  const overTime = charts && section('Over time', note(legend.filter(Boolean).join(' ')), charts);
  const target = describeTarget({ ...plan, target: { ...plan.target, simulated: false } });
  const started = summary.started_at && describeDate(summary.started_at);
  const subtitle = [plan.label && target, describeWorkload(plan), describeLoad(plan.load), started];
  const page = await renderPage({
    title: plan.label ?? target,
    subtitle: subtitle.filter(Boolean).join(' · '),
    simulated: summary.simulated,
    body: [
      verdictBox(summary, plan, caveats),
      keyFigures(headlineFigures(summary)),
      summary.requests.succeeded === 0
        ? [errorSection(summary), overTime]
        : [
            workloadSection(summary, plan, timeline),
            stageSection(summary),
            overTime,
            latencySections(summary, timeline),
            errorSection(summary),
          ],
      closingSections(summary, plan),
    ],
  });
  await writeAtomically(reportFile(folder), page);
  return caveats;
}
