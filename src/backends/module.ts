import { pathToFileURL } from 'node:url';
import { types } from 'node:util';
import type { Backend, Framing, WireRequest } from '../core/backend.js';
import { asBatch } from '../core/batch.js';
import { errorMessage, type UserError, userError } from '../core/errors.js';
import { isJsonObject, listOf, tryParseJson } from '../core/json.js';
import type { Turn } from '../core/turn.js';
import { printable } from '../io/text.js';
import { asObject } from './frame.js';
import { type BackendSettings, jsonBody } from './settings.js';

/** What a module's default export is called with, if it is a function. */
export interface BackendOptions {
  /** False with `--no-stream`. */
  readonly stream: boolean;
  /** Whether to ask the server to ignore end-of-sequence tokens until the output limit. */
  readonly ignoreEos: boolean;
}

const FRAMINGS: readonly Framing[] = ['sse', 'ndjson', 'json', 'text', 'grpc'];

function badModule(path: string, fault: string, cause?: unknown): UserError {
  return userError('bad-backend-module', {
    problem: `The back end ${printable(path)} ${fault}.`,
    evidence: cause === undefined ? undefined : printable(errorMessage(cause)),
    fix: 'A module exports a default { framing, encode, decode }: see docs/custom-backends.md.',
  });
}

async function importBackend(path: string, options: BackendOptions): Promise<unknown> {
  try {
    const exports = asObject(await import(pathToFileURL(path).href));
    const exported = exports.default ?? exports;
    return typeof exported === 'function' ? await exported(options) : exported;
  } catch (error) {
    throw badModule(path, 'could not be loaded', error);
  }
}

function checkBackend(value: unknown, path: string): Backend {
  const fields = asObject(value);
  if (!FRAMINGS.includes(fields.framing as Framing)) {
    throw badModule(path, `needs a "framing" of ${FRAMINGS.join(', ')}`);
  }
  if (fields.task !== undefined && fields.task !== 'embeddings' && fields.task !== 'rerank') {
    throw badModule(path, 'has a "task" that is neither embeddings nor rerank');
  }
  const optional = fields.authorize === undefined ? [] : ['authorize'];
  for (const name of ['encode', 'decode', ...optional]) {
    if (typeof fields[name] !== 'function') throw badModule(path, `has no function "${name}"`);
    if (types.isAsyncFunction(fields[name])) throw badModule(path, `must not make "${name}" async`);
  }
  return value as Backend;
}

function encodeChecked(backend: Backend, turn: Turn, path: string): WireRequest {
  let request: unknown;
  try {
    request = backend.encode(turn);
  } catch (error) {
    throw badModule(path, 'threw an error in "encode"', error);
  }
  const { path: route, body = '' } = asObject(request);
  if (typeof route !== 'string' || !/^($|[/?])/.test(route)) {
    throw badModule(path, 'must return a "path" that starts with / from "encode"');
  }
  if (typeof body !== 'string' && !(body instanceof Uint8Array)) {
    throw badModule(path, 'must return text or bytes as the "body", such as JSON.stringify gives');
  }
  return request as WireRequest;
}

/** Loads and checks a user's JavaScript back end, and merges `--extra-body` into its bodies. */
export async function loadModule(path: string, settings: BackendSettings): Promise<Backend> {
  const options = { stream: settings.stream, ignoreEos: settings.dialect.ignoreEos };
  const backend = checkBackend(await importBackend(path, options), path);
  const hasExtraBody = Object.keys(settings.extraBody).length > 0;

  return {
    framing: backend.framing,
    marksEnd: backend.marksEnd,
    streams: settings.stream && backend.streams,
    generates: backend.task === undefined ? backend.generates : false,
    task: backend.task,
    columns: listOf(backend.columns).map(String),
    carries: listOf(backend.carries),
    stateless: backend.stateless,
    ignoredFields: backend.ignoredFields,
    secrets: listOf(backend.secrets).map(String),
    authorize: backend.authorize?.bind(backend),
    encode(turn) {
      const request = encodeChecked(
        backend,
        backend.task ? asBatch(turn, backend.task) : turn,
        path,
      );
      if (!hasExtraBody && turn.body === undefined) return request;

      const fields = typeof request.body === 'string' ? tryParseJson(request.body) : undefined;
      if (isJsonObject(fields)) return { ...request, body: jsonBody(fields, turn, settings) };
      if (!hasExtraBody) return request;
      throw badModule(path, 'returns no JSON object as its body, so --extra-body cannot be added');
    },
    decode: backend.decode.bind(backend),
  };
}
