/** Reports how a dataset was read, and rejects one that leaves nothing to send. */

import { basename } from 'node:path';
import { generatesText } from '../../core/batch.js';
import { findingsIn, type Notifier } from '../../core/finding.js';
import type { DatasetSpec } from '../../core/workload.js';
import { counted, formatMs, formatNumber, printable } from '../../io/text.js';
import { DEFAULT_OUTPUT_TOKENS, MAX_TURNS } from '../sessions/script.js';
import { type IndexFacts, MAX_TENANTS, OTHER_TENANTS } from './index-writer.js';
import type { DatasetRequest, OpenDataset } from './source.js';
import { badDataset, quoted } from './table.js';
import { UNIT_MS } from './times.js';
import { describeUnsent, listParts } from './unsent.js';

const CONTAINERS = { json: 'JSON', jsonl: 'JSONL', csv: 'CSV', parquet: 'Parquet', text: 'text' };
const UNITS = { s: 'seconds', ms: 'milliseconds', us: 'microseconds', ns: 'nanoseconds' };

function kindOf({ format, column }: IndexFacts, dataset: DatasetSpec): string {
  if (dataset.container === 'text') {
    return 'text, with each line as a prompt (--input-tokens would join lines to a length)';
  }
  const isNamed = column !== null && ['prompts', 'messages', 'lengths'].includes(format);
  const name = format === 'loadgen' ? "a run's export" : format;
  return `${name}${isNamed ? ` in ${quoted(column)}` : ''}, as ${CONTAINERS[dataset.container]}`;
}

function nounOf({ sessions }: DatasetSpec): string {
  return sessions === undefined ? 'row' : 'session';
}

function filesOf({ files }: IndexFacts): string {
  if (files === undefined) return '';
  const others = files.skipped === 0 ? '' : ` (${counted(files.skipped, 'other file')} not read)`;
  return `, in ${counted(files.read, 'file')}${others}`;
}

function timesOf({ facts, timeline, selection }: OpenDataset, dataset: DatasetSpec): string {
  const { replay } = dataset;
  const { time } = facts;
  if (time === null || timeline === null || replay === null) {
    return facts.messages === 0 && dataset.sessions === undefined
      ? ' No times are taken from it.'
      : '';
  }
  const reason = replay.unit === null ? time.reason : 'as --trace-unit says';
  const meaning = time.areDates ? 'dates' : `${UNITS[timeline.unit]} (${reason})`;
  const lastMs = timeline.startUs(selection.rowAt(selection.size - 1)) / 1000;
  return (
    ` Times in ${quoted(time.column)} are ${meaning} and span ${formatMs(time.span * UNIT_MS[timeline.unit])}.` +
    ` Replaying ${counted(selection.size, nounOf(dataset))} over ${formatMs(lastMs)}.`
  );
}

function filtersOf({ filters }: DatasetSpec): string {
  const ranges = Object.entries(filters).map(
    ([name, { least, most }]) => `${name}=${least || ''}..${most ?? ''}`,
  );
  return `--dataset-filter ${ranges.join(' ')}`;
}

function noteModels(facts: IndexFacts, { plan, part }: DatasetRequest, notifier: Notifier): void {
  const models = part.identity?.models.length ? part.identity.models : plan.target.models;
  const served = models.map((model) => model.name);
  const others = facts.models.filter((name) => !served.includes(name));
  if (others.length === 0) return;
  const names = printable(others.join(', '), 120);
  if (part.dataset?.verbatim) {
    notifier.note(`Bodies name their own model (${names}), which the server must also serve.`);
    return;
  }
  notifier.note(
    `Rows that name a model outside this run (${names}) are sent to the run's models instead.`,
  );
}

function noteTenants(facts: IndexFacts, dataset: DatasetSpec, notifier: Notifier): void {
  const path = dataset.fields?.tenant;
  if (path === undefined) return;
  if (facts.withoutTenant > 0) {
    const rows = counted(facts.withoutTenant, nounOf(dataset));
    notifier.note(`${quoted(path)} names no tenant for ${rows}, which count only in the totals.`);
  }
  if (facts.tenants.length > MAX_TENANTS) {
    notifier.note(`Tenants after the first ${MAX_TENANTS} are reported as "${OTHER_TENANTS}".`);
  }
}

/** Warns of each way in which the text that is sent may differ from what the file holds. */
export function warnOfReading(
  path: string,
  doubts: Partial<Pick<IndexFacts, 'encodingDoubt' | 'headerDoubt' | 'unsent'>>,
  notifier: Notifier,
  noun = 'row',
): void {
  const findings = findingsIn({
    'encoding-uncertain': doubts.encodingDoubt,
    'header-uncertain': doubts.headerDoubt,
    'input-not-sent': describeUnsent(doubts.unsent ?? [], noun),
  });
  for (const { code, message } of findings) {
    notifier.warn({ code, message: `Dataset ${printable(basename(path))}: ${message}` });
  }
}

function noteLeftOut(
  facts: IndexFacts,
  { part, dataset }: DatasetRequest,
  notifier: Notifier,
): void {
  const labels = facts.unsent.filter(({ kind }) => kind === 'label');
  if (labels.length > 0)
    notifier.note(`Fields that are not sent: ${listParts(labels, nounOf(dataset))}.`);
  if (!part.multiTurn && facts.withLaterTurns > 0) {
    notifier.note(
      `Only the first turn of ${counted(facts.withLaterTurns, 'conversation')} is sent; --multi-turn sends the rest.`,
    );
  }
  if (part.turns === null && part.dataset?.sessions === undefined && facts.mostTurns > MAX_TURNS) {
    const message = `Turns after the first ${formatNumber(MAX_TURNS)} of a conversation, the limit, are not sent. The longest has ${formatNumber(facts.mostTurns)}.`;
    notifier.warn({ code: 'input-not-sent', message });
  }
}

function noteReading({ dataset }: DatasetRequest, notifier: Notifier): void {
  if (dataset.isTextOnly) {
    notifier.note(
      'An earlier release began this study, so the dataset is still read as it was then: without ' +
        'sessions, media or tool definitions, and with tool messages as text. To send those, ' +
        'give --out a new folder.',
    );
  }
  if (dataset.sessions === 'mooncake' || dataset.sessions === 'bailian') {
    notifier.note(
      'Linked rows are now sent as sessions, each turn after the reply to the one before. ' +
        '--no-multi-turn sends each row on its own, as earlier releases did.',
    );
  }
}

export function rejectIfAllFiltered({ selection }: OpenDataset, dataset: DatasetSpec): void {
  if (selection.filtered < selection.seen) return;
  throw badDataset(dataset.path, {
    problem: 'has no row in range',
    evidence: `${filtersOf(dataset)} left out ${formatNumber(selection.filtered)} of ${counted(selection.seen, 'row')}.`,
    fix: 'Widen or remove the filter.',
  });
}

export function describeDataset(
  open: OpenDataset,
  request: DatasetRequest,
  notifier: Notifier,
): void {
  const { facts, selection } = open;
  const { dataset, part, sizer } = request;
  const name = printable(basename(dataset.path));
  const title = facts.titleLines > 0 ? ` Its header is on line ${facts.titleLines + 1}.` : '';
  const rows = `${counted(facts.rows, nounOf(dataset))} of ${kindOf(facts, dataset)}`;
  notifier.note(`Dataset ${name}: ${rows}${filesOf(facts)}.${title}${timesOf(open, dataset)}`);

  if (facts.badRows > 0) {
    const share = `${formatNumber(facts.badRows)} of ${counted(facts.badRows + facts.rows, nounOf(dataset))}`;
    const message = `Left out ${share} of ${name}: ${facts.badExamples.join('; ')}.`;
    notifier.warn({ code: 'bad-rows', message });
  }
  warnOfReading(dataset.path, facts, notifier, nounOf(dataset));
  noteReading(request, notifier);
  noteLeftOut(facts, request, notifier);
  noteTenants(facts, dataset, notifier);
  if (selection.filtered > 0) {
    const share = `${formatNumber(selection.filtered)} of the ${counted(selection.seen, 'row')}`;
    notifier.note(`${filtersOf(dataset)} left out ${share} that were examined.`);
  }
  if (facts.withoutOutput > 0 && part.output === null && generatesText(request.plan.target)) {
    const which =
      facts.withoutOutput === facts.rows
        ? `any ${nounOf(dataset)}`
        : counted(facts.withoutOutput, nounOf(dataset));
    notifier.note(
      dataset.verbatim
        ? `No output limit is given for ${which}, and none is added. Estimates assume ${DEFAULT_OUTPUT_TOKENS} tokens.`
        : `No output length is given for ${which}, so ${DEFAULT_OUTPUT_TOKENS} is used; --output-tokens sets it for all.`,
    );
  }
  if (facts.messages > 0 && sizer === null) {
    notifier.note("Without --tokenizer, the dataset's lengths are estimated at 4 bytes a token.");
  }
  if (part.multiTurn && dataset.sessions === undefined && facts.mostTurns === 1) {
    notifier.note(`No row of ${name} has a second turn, so --multi-turn changes nothing for it.`);
  }
  noteModels(facts, request, notifier);
}
