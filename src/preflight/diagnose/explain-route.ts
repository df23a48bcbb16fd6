/** Explains a probe that used the wrong route or the wrong wire format. */
import { isBackendName, splitRoute } from '../../backends/catalog.js';
import type { UserError } from '../../core/errors.js';
import { printable } from '../../io/text.js';
import {
  evidenceOf,
  type FailedProbe,
  type FailureContext,
  type MissingField,
  missingFields,
} from '../probes/failure.js';
import { likelyModel } from '../probes/model-choice.js';
import { findListed } from '../probes/model-list.js';
import type { Replica } from '../replica.js';
import { preflightError } from '../settings.js';
import { commandWith, type FlagChanges, shellWord } from './command-hint.js';
import { type DetectedApi, discover } from './discover.js';
import { fieldsAt, lacksPrompt, replySettings, starterTemplate } from './starter-template.js';

const TEMPLATE_FILE = 'service.yaml';
const MAX_ROUTES_SHOWN = 12;

/** The `--url` values of the run, each with this path. */
function urlsWith(replica: Replica, path: string): string[] {
  return replica.plan.target.endpoints.map(
    ({ origin, query }) => origin + path + (query === '' ? '' : `?${query}`),
  );
}

function modelChange(replica: Replica, { models }: DetectedApi): FlagChanges {
  const [asked, other] = replica.plan.target.models;
  if (!models || !asked || other || findListed(models, asked.name)) return {};
  const guess = likelyModel(asked.name, models);
  return guess === null ? {} : { '--model': [guess] };
}

/** The back end to suggest for an API, or null if that would repeat the failed request. */
function backendFor(api: DetectedApi, asked: string, tried: string): string | null {
  const isBaseOfV1 = api.models !== null && splitRoute(api.path).route === null;
  if (isBaseOfV1 && !tried.startsWith(`${api.path}/v1/`)) {
    // Only the base path was wrong, so keep the user's choice among the `/v1` back ends.
    return /^(openai-|anthropic$)/.test(asked) ? asked : api.backend;
  }
  const isElsewhere = !isBaseOfV1 && api.path !== tried && !tried.startsWith(`${api.path}/`);
  return api.backend !== asked || isElsewhere ? api.backend : null;
}

/** Suggests a command for a detected API other than the one just tried. */
function apiAdvice(replica: Replica, apis: readonly DetectedApi[], tried: string): string | null {
  const asked = replica.plan.target.backend;
  const choices = apis.flatMap((api) => {
    const backend = backendFor(api, asked, tried);
    return backend === null ? [] : [{ api, backend }];
  });
  const choice = choices.find(({ backend }) => backend === asked) ?? choices[0];
  if (choice === undefined) return null;

  const { api, backend } = choice;
  const command = commandWith(replica, {
    '--url': urlsWith(replica, api.path),
    '--backend': [backend],
    '--endpoint': [],
    ...modelChange(replica, api),
  });
  return `GET ${api.seenAt} shows which API the server has. Try:\n  ${command}`;
}

function templateAdvice(replica: Replica, template: string): string {
  const command = commandWith(replica, { '--backend': [TEMPLATE_FILE] });
  return `Describe the service in a template. Save this as ${TEMPLATE_FILE}:\n${template}\nThen run:\n  ${command}`;
}

function pathOf(result: FailedProbe): string {
  return new URL(result.url).pathname;
}

/** The path relative to the base of `--url`, as a template writes it. */
function routeOf(replica: Replica, result: FailedProbe): string {
  return pathOf(result).slice(replica.endpoint.base.length) || '/';
}

export async function explainRoute(replica: Replica, result: FailedProbe): Promise<UserError> {
  const tried = pathOf(result);
  const { apis, postPaths } = await discover(replica);
  const others = postPaths.filter((path) => path !== tried).slice(0, MAX_ROUTES_SHOWN);
  const routeAdvice =
    others[0] === undefined
      ? 'Check the path in --url and the format in --backend. Use --endpoint for a custom route.'
      : `The server accepts POST at: ${others.map((path) => printable(path, 100)).join(', ')}\n` +
        'Choose the one that generates text; its reply will show which fields it needs:\n' +
        `  ${commandWith(replica, { '--url': urlsWith(replica, ''), '--endpoint': [others[0]] })}`;
  return preflightError('wrong-route', {
    problem: `The server does not accept ${result.method} requests at ${printable(tried)}.`,
    evidence: evidenceOf(result),
    fix: apiAdvice(replica, apis, tried) ?? routeAdvice,
  });
}

/** Suggests another back end when a rejected request may have been in the wrong format. */
export async function otherApiAdvice({ replica, result }: FailureContext): Promise<string | null> {
  const { backend } = replica.plan.target;
  // Several servers share this route, each with a format of its own.
  if (!pathOf(result).endsWith('/generate') || !isBackendName(backend)) return null;
  const { apis } = await discover(replica);
  const isRightBackend = apis.some((api) => api.backend === backend && api.models === null);
  return isRightBackend ? null : apiAdvice(replica, apis, pathOf(result));
}

const LOCATION_NAMES: Readonly<Record<string, string>> = {
  query: 'the query string',
  header: 'the headers',
  body: 'the JSON body',
};

function describeMissing(fields: readonly MissingField[]): string {
  const parts = fields.map(({ place, path }) => {
    const where = Object.hasOwn(LOCATION_NAMES, place) ? LOCATION_NAMES[place] : `the ${place}`;
    return path.length === 0 ? 'a JSON body' : `"${path.join('.')}" in ${where}`;
  });
  return printable(parts.join(' and '));
}

function flagAdvice(fields: readonly MissingField[]): string {
  const names = (place: string): string[] => Object.keys(fieldsAt(place, fields));
  const body = JSON.stringify(fieldsAt('body', fields)).replace(/\{\{\w+\}\}/g, 'FILL IN');
  const additions = [
    ...(body === '{}' ? [] : [`--extra-body ${shellWord(body)}`]),
    ...names('header').map((name) => `--header ${shellWord(`${name}: FILL IN`)}`),
    ...names('query').map((name) => `?${printable(name)}=… to --url`),
  ];
  return additions.length > 0 ? `Add ${additions.join(' and ')}` : 'Add -v to see what was sent.';
}

/** Explains FastAPI's answer to a request that lacks fields; null for any other answer. */
export async function explainMissing(context: FailureContext): Promise<UserError | null> {
  const { replica, result } = context;
  const fields = missingFields(result.responseBody);
  if (fields.length === 0) return null;

  const template = starterTemplate(routeOf(replica, result), fields);
  let fix = flagAdvice(fields);
  if (!isBackendName(replica.plan.target.backend)) {
    fix = `Add it to ${replica.plan.target.backend}. As a template:\n${template}`;
  } else if (lacksPrompt(fields)) {
    const alternatives = [await otherApiAdvice(context), templateAdvice(replica, template)];
    fix = alternatives.filter((advice) => advice !== null).join('\nOr: ');
  }
  const problem = `The server requires ${describeMissing(fields)}, which the request does not have.`;
  return preflightError('fields-missing', { problem, evidence: evidenceOf(result), fix });
}

async function unreadableAdvice(replica: Replica, result: FailedProbe): Promise<string> {
  const { backend } = replica.plan.target;
  const contentType = String(result.responseHeaders['content-type']);
  const reading = replySettings(result.responseBody, contentType);
  if (!isBackendName(backend)) {
    const lines = (reading ?? []).map((line) => `\n  ${line}`).join('');
    return `Check how ${backend} reads the reply.${lines && ` A template would read this one with:${lines}`}`;
  }

  const advice = apiAdvice(replica, (await discover(replica)).apis, pathOf(result));
  if (advice !== null) return advice;
  if (reading === null) return 'Check --url and --backend. Add -v to see the exchange.';
  const sent = ['prompt', 'max_tokens'].map((name) => ({ place: 'body', path: [name] }));
  return templateAdvice(replica, starterTemplate(routeOf(replica, result), sent, reading));
}

/** Explains a 200 whose body the back end could not read. */
export async function explainFormat(replica: Replica, result: FailedProbe): Promise<UserError> {
  return preflightError('wrong-format', {
    problem: `The server's reply is not in the format that --backend ${replica.plan.target.backend} expects.`,
    evidence: evidenceOf(result),
    fix: await unreadableAdvice(replica, result),
  });
}
