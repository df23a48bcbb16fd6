/** Translates AIPerf's server, header and metrics flags. */

import { conflict } from '../../core/errors.js';
import { readJsonObject, readNonNegative, readPositive, readText } from '../../io/values.js';
import type { RunOptions } from '../../options/parse.js';
import { metricsPage } from '../common-settings.js';
import { unsupportedFlag } from '../flag-table.js';
import { type AiperfArgs, allowOnly, readList, readName } from './args.js';

function readModels({ line, native }: AiperfArgs): RunOptions {
  const model = readList(line, '--model');
  if (model.length === 0 && !native.simulate) {
    throw conflict('AIPerf needs the name of a model.', 'Add --model NAME.');
  }
  if (model.length < 2) return { model };
  const rule = readName(line, '--model-selection-strategy', ['round_robin', 'random']);
  return { model, modelChoice: rule === 'random' ? rule : undefined };
}

function readHeaders({ line }: AiperfArgs): string[] {
  return line.all('--header').flatMap((header) => {
    if (!header.trimStart().startsWith('{')) return header;
    const pairs = Object.entries(readJsonObject(line.typedName('--header'), header));
    return pairs.map(([name, value]) => `${name}:${value}`);
  });
}

/** AIPerf also tries two ports of localhost. loadgen asks only the pages that are named. */
function readGpuPages({ line }: AiperfArgs): string[] {
  if (line.has('--no-gpu-telemetry') || !line.isPresent('--gpu-telemetry')) return [];
  const values = readList(line, '--gpu-telemetry').filter((value) => value !== 'dashboard');
  if (values.length > 0 && !values.some((value) => /^(pynvml|amdsmi)$|\.csv$/.test(value))) {
    return values;
  }
  const fix = "Give only an exporter's address, such as --gpu-telemetry gpu-1:9400.";
  throw unsupportedFlag('This --gpu-telemetry', "GPUs are read from DCGM's pages", fix);
}

function readPages(args: AiperfArgs): string[] | undefined {
  const { line, native } = args;
  const isScraped = !line.has('--no-server-metrics') && !native.simulate;
  const named = [...(isScraped ? readList(line, '--server-metrics') : []), ...readGpuPages(args)];
  const pages = new Set([...(isScraped ? ['/metrics'] : []), ...named.map(metricsPage)]);
  return pages.size === 0 ? undefined : [...pages];
}

export function translateTarget(args: AiperfArgs): RunOptions {
  const { line, type, native } = args;
  allowOnly(line, '--url-strategy', 'round_robin');
  allowOnly(line, '--transport', 'http');
  const urls = readList(line, '--url');
  const headers = readHeaders(args);
  const waitS = line.read('--wait-for-model-timeout', readNonNegative);
  const hasOwnId = headers.some((header) => /^x-request-id\s*:/i.test(header));
  return {
    url: urls.length === 0 ? 'localhost:8000' : urls,
    backend: native.backend ?? type.backend,
    endpoint: line.text('--endpoint') ?? type.route,
    ...readModels(args),
    apiKey: line.text('--api-key'),
    header: headers.length === 0 ? undefined : headers,
    requestIdHeader: hasOwnId ? undefined : 'X-Request-ID',
    sessionHeader: line.readOrDefault('--session-header', readText),
    timeout: `${line.readOrDefault('--request-timeout-seconds', readPositive)}s`,
    connectionReuse: readConnectionReuse(args),
    wait: waitS ? `${waitS}s` : undefined,
    serverMetrics: readPages(args),
    verbose: line.has('--verbose') || undefined,
  };
}

function readConnectionReuse({ line }: AiperfArgs): string | undefined {
  const flag = '--connection-reuse-strategy';
  const mode = readName(line, flag, ['pooled', 'never', 'sticky_user_sessions']);
  if (mode !== 'sticky_user_sessions') return mode;
  const fix = 'Route by the session header instead.';
  throw unsupportedFlag(`${flag} sticky-user-sessions`, 'any free connection is used', fix);
}
