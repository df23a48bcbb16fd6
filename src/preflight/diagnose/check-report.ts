/** The result of `loadgen check`, as JSON for scripts and as text for people. */
import type { Finding } from '../../core/finding.js';
import type { Plan } from '../../core/plan.js';
import type { ServedModel } from '../../core/server-facts.js';
import { alignColumns, counted, formatFigure, printable } from '../../io/text.js';
import { listNames } from '../probes/model-choice.js';
import type { CheckAnswer, Diagnosis } from './checks.js';

const CHECK_FORMAT = 1;

const QUESTIONS = [
  { key: 'streams', field: 'streams', label: 'Streams' },
  { key: 'buffered', field: 'buffered', label: 'Stream is buffered' },
  { key: 'bufferedIfCompressed', field: 'buffered_if_compressed', label: 'Buffered with gzip' },
  { key: 'countsTokens', field: 'counts_tokens', label: 'Counts tokens' },
  { key: 'keepsOutputLimit', field: 'keeps_output_limit', label: 'Stops at the output limit' },
  { key: 'reachesOutputLimit', field: 'reaches_output_limit', label: 'Reaches the output limit' },
  { key: 'truncatesPrompts', field: 'truncates_prompts', label: 'Truncates prompts' },
] as const;

export interface CheckResult {
  readonly plan: Plan;
  readonly diagnoses: readonly Diagnosis[];
  readonly findings: readonly Finding[];
}

/** The field names are a stable interface for users' scripts. */
export function checkJson({ plan, diagnoses, findings }: CheckResult): object {
  const { server, target } = plan;
  const model = ({ name, parent, contextLimit, inputLimit }: ServedModel) => ({
    name,
    parent,
    context_limit: contextLimit,
    input_limit: inputLimit ?? null,
  });
  const replica = (diagnosis: Diagnosis) => ({
    url: diagnosis.url,
    ...Object.fromEntries(QUESTIONS.map(({ key, field }) => [field, diagnosis[key]])),
  });
  return {
    format: CHECK_FORMAT,
    simulated: target.simulated,
    backend: target.backend,
    models: target.models.map(({ name }) => name),
    server: {
      kind: server?.kind ?? null,
      models: server?.models.map(model) ?? [],
      context_limit: server?.contextLimit ?? null,
      input_limit: server?.inputLimit ?? null,
      template_tokens: server?.templateTokens ?? null,
      tokens_per_word: server?.tokensPerWord ?? null,
    },
    replicas: diagnoses.map(replica),
    notes: plan.notes,
    findings,
  };
}

function serverRows({ server, target }: Plan): string[][] {
  const models = server?.models ?? [];
  const adapters = models.filter(({ parent }) => parent !== null);
  const bases = models.filter(({ parent }) => parent === null);
  const tokens = (count: number | null = null): string =>
    count === null ? 'unknown' : counted(count, 'token');
  const perWord = server?.tokensPerWord ?? null;
  const probed = target.models.map(({ name }) => printable(name)).join(', ');
  return [
    ['Server', `${server?.kind ?? 'unknown kind'}${target.simulated ? ' (SIMULATED)' : ''}`],
    ['Back end', target.backend],
    ['Models', models.length > 0 ? listNames(bases) : 'not listed'],
    ...(adapters.length > 0 ? [['Adapters', listNames(adapters)]] : []),
    ...(probed === '' ? [] : [['Models probed', probed]]),
    ['Context limit', tokens(server?.contextLimit)],
    ...(server?.inputLimit ? [['Input limit', tokens(server.inputLimit)]] : []),
    ['Added to each prompt', tokens(server?.templateTokens)],
    ...(perWord === null ? [] : [['Tokens per word', formatFigure(perWord)]]),
  ];
}

function answerText({ value, evidence }: CheckAnswer): string {
  return `${value === null ? 'unknown' : value ? 'yes' : 'no'}: ${evidence}`;
}

export function checkText({ plan, diagnoses, findings }: CheckResult): string {
  const replicaRows = diagnoses.flatMap((diagnosis) => [
    [],
    ['URL', diagnosis.url],
    ...QUESTIONS.map(({ key, label }) => [label, answerText(diagnosis[key])]),
  ]);
  const caveat =
    findings.length > 0 ? `, with the ${counted(findings.length, 'warning')} above` : '';
  const table = alignColumns([...serverRows(plan), ...replicaRows], 2);
  return [...table, '', `Ready for load${caveat}.`].join('\n');
}
