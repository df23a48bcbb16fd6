/** What was measured and when, so that a page can be read by someone who did not run it. */

import type { Hardware, Plan } from '../core/plan.js';
import { modelNamesOf, workloadSlos } from '../core/tenant.js';
import { endpointUrl } from '../core/url.js';
import { counted, printable } from '../io/text.js';
import { table } from './html/blocks.js';
import type { Html } from './html/markup.js';
import type { LabelledLine } from './overview.js';
import { describeWorkload } from './plan-text.js';
import { describePlannedSlo } from './slo-text.js';

const MAX_LISTED = 4;

function listed(texts: readonly string[], separator = ', '): string {
  const distinct = [...new Set(texts)].filter(Boolean).map((text) => printable(text, 1000));
  const rest = distinct.length - MAX_LISTED;
  return distinct.slice(0, MAX_LISTED).join(separator) + (rest > 0 ? `, and ${rest} more` : '');
}

/** Such as `2026-03-01 14:05 UTC`. */
export function describeDate(isoTime: string): string {
  return isoTime.replace(/T(\d\d:\d\d).*/, ' $1 UTC');
}

function describeServer({ target, server }: Plan): string {
  const kind = target.simulated ? 'simulator' : server?.kind;
  const urls = listed(target.endpoints.map(endpointUrl));
  return `${urls} (${[kind, target.backend].filter(Boolean).join(', ')})`;
}

/** A server that is started for each trial gets a new port each time. */
function describeServers(plans: readonly Plan[]): string {
  const servers = plans.map(describeServer);
  const hasManyPorts = new Set(servers).size > MAX_LISTED;
  return listed(
    hasManyPorts ? servers.map((text) => text.replace(/:\d+(?=[/ ,])/g, ':*')) : servers,
  );
}

function describeHardware({ gpus, gpuPrice }: Hardware): string {
  const count = gpus % 1 === 0 ? counted(gpus, 'GPU') : `${gpus} GPUs`;
  if (gpuPrice === null) return count;
  const price = Number(gpuPrice.toFixed(2)) === gpuPrice ? gpuPrice.toFixed(2) : gpuPrice;
  return `${count}, at ${price} per GPU-hour`;
}

function describeSlos(plan: Plan): string {
  const { slos, floors = [] } = plan;
  const own = workloadSlos(plan).map(
    ({ slo, workload }) => `${workload}: ${describePlannedSlo(slo)}`,
  );
  return [...[...slos, ...floors].map(describePlannedSlo), ...own].join('; ');
}

/** The setup that some runs share. Where they differ, each value is listed. */
export function setupOf(plans: readonly Plan[], startedAt: string | null): LabelledLine[] {
  const hardware = plans.flatMap((plan) => plan.hardware ?? []);
  const lines: LabelledLine[] = [
    ['Server', describeServers(plans)],
    ['Model', listed(plans.flatMap(modelNamesOf))],
    ['Workload', listed(plans.map(describeWorkload), '; ')],
    ['Hardware', listed(hardware.map(describeHardware), '; ')],
    ['SLOs', listed(plans.map(describeSlos))],
    ['Date', describeDate(startedAt ?? '')],
  ];
  return lines.filter(([, text]) => text !== '');
}

interface LabelledSetup {
  readonly label: string;
  readonly setup: readonly LabelledLine[];
}

/** A column for each side. */
export function setupTable(sides: readonly LabelledSetup[]): Html {
  const columns = sides.map(({ setup }) => new Map(setup));
  const names = [...new Set(columns.flatMap((column) => [...column.keys()]))];
  const rows = names.map((name) => [
    name,
    ...columns.map((column) => column.get(name) ?? 'not given'),
  ]);
  return table([['', ...sides.map(({ label }) => label)], ...rows], sides.length + 1);
}
