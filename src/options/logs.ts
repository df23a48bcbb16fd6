/** `--dataset-field` and `--verbatim`, and the settings that they exclude. */
import { conflict } from '../core/errors.js';
import type { DatasetSpec, FieldRole, WorkloadEntry } from '../core/workload.js';
import { flagNameOf, isGiven, type OptionKey, type ParsedOptions } from './parse.js';

/** Options that change a request's body. */
const BODY_KEYS: readonly OptionKey[] = [
  ...(['extraBody', 'bodyStyle', 'stream', 'ignoreEos', 'modelChoice', 'history'] as const),
  ...(['inputTokens', 'outputTokens', 'prefixTokens', 'batchSize', 'datasetColumn'] as const),
  ...(['images', 'audioSeconds', 'datasetMedia'] as const),
];
const TEXT_ROLES: readonly FieldRole[] = ['body', 'messages', 'prompt'];
const NOT_IN_BODY: readonly FieldRole[] = ['reply', 'input-tokens', 'hash-ids'];

function changesBody(setting: string): Error {
  return conflict(
    `--verbatim sends each body unchanged, so ${setting} cannot apply.`,
    'Leave out one of them. Without --verbatim, a body is sent with the settings of the run.',
  );
}

function checkVerbatim(options: ParsedOptions, roles: readonly FieldRole[]): void {
  const key = BODY_KEYS.find((it) => isGiven(options.given, it));
  if (key !== undefined) {
    throw changesBody(`--${options[key] === false ? 'no-' : ''}${flagNameOf(key)}`);
  }
  if (options.tooLong === 'cut') throw changesBody('--too-long cut');

  const role = roles.find((it) => it === 'output-tokens' || NOT_IN_BODY.includes(it));
  if (role !== undefined) throw changesBody(`--dataset-field ${role}`);
}

function checkRoles(options: ParsedOptions, roles: readonly FieldRole[]): void {
  const repeated = roles.find((role, index) => roles.indexOf(role) !== index);
  if (repeated !== undefined) {
    throw conflict(`--dataset-field gives ${repeated} twice.`, 'Keep one of them.');
  }
  const text = roles.find((role) => TEXT_ROLES.includes(role));
  if (text !== undefined && options.datasetColumn !== null) {
    const problem = `--dataset-column and --dataset-field ${text} each name the prompt.`;
    throw conflict(problem, 'Keep one of them.');
  }
  const unread = roles.find((role) => NOT_IN_BODY.includes(role));
  if (unread !== undefined && roles.includes('body')) {
    throw conflict(`--dataset-field ${unread} has no effect beside a body.`, 'Leave it out.');
  }
  if (roles.includes('tenant') && options.workloads !== null) {
    throw conflict(
      '--dataset-field tenant and a mix of workloads each name the groups of the results.',
      'Replay the log alone, or leave out its tenant.',
    );
  }
}

/** Fields are absent unless given, so that the identity of older plans stays the same. */
export function logSettingsOf(options: ParsedOptions): Pick<DatasetSpec, 'fields' | 'verbatim'> {
  const roles = options.datasetField.map(([role]) => role);
  checkRoles(options, roles);
  if (options.verbatim) checkVerbatim(options, roles);
  return {
    ...(roles.length > 0 && { fields: Object.fromEntries(options.datasetField) }),
    ...(options.verbatim && { verbatim: true }),
  };
}

/** The bodies of these back ends are not JSON. */
export function checkVerbatimBackend(backend: string, parts: readonly WorkloadEntry[]): void {
  const isJson = backend !== 'triton-grpc' && backend !== 'openai-transcriptions';
  if (isJson || !parts.some((part) => part.dataset?.verbatim)) return;
  throw conflict(`--verbatim sends JSON, which ${backend} does not take.`, 'Leave out --verbatim.');
}
