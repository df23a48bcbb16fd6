import { splitRoute } from '../../backends/catalog.js';
import { type UserError, userError } from '../../core/errors.js';
import type { Endpoint } from '../../core/plan.js';
import { percentDecoded } from '../../core/url.js';
import { separateQuery } from '../../core/withhold.js';
import { printable } from '../../io/text.js';
import { readText } from '../../io/values.js';

/** A URL, separated from its secrets. */
export interface ParsedUrl {
  readonly endpoint: Endpoint;
  /** The back end that its route implies. */
  readonly backend: string | null;
  /** Its user and password, as the value of an authorization header. */
  readonly authorization: string | null;
  readonly secretQuery: string;
  /** The text behind each marker in the endpoint's query. */
  readonly withheld: Readonly<Record<string, string>>;
}

const SCHEMES: Readonly<Record<string, string>> = {
  http: 'http',
  https: 'https',
  grpc: 'http',
  grpcs: 'https',
};

function badUrl(flag: string, text: string, why: string): UserError {
  const shown = text.replace(/[^/]*@|(?<=\/\/).*@/, '').replace(/\?.*/, '');
  return userError('bad-url', {
    problem: `${flag} "${printable(shown, 200)}" ${why}.`,
    fix: 'Give a host, a base or a full route, such as localhost:8000 or https://host/v1.',
  });
}

function toUrl(flag: string, typed: unknown): URL {
  const text = readText(flag, typed);
  const [, given, rest = ''] = /^(?:([a-z][\w+.-]*):\/\/)?(.*)$/is.exec(text) ?? [];
  const scheme =
    given === undefined
      ? /^[^/]*:443(\/|$)/.test(rest)
        ? 'https'
        : 'http'
      : SCHEMES[given.toLowerCase()];
  if (scheme === undefined) throw badUrl(flag, text, 'is neither http nor https');

  const whole = `${scheme}://${rest}`;
  if (/\s|^\/|^https?:?\//i.test(rest) || !URL.canParse(whole))
    throw badUrl(flag, text, 'is not a URL');
  return new URL(whole);
}

/** `route` is the user's own, from `--endpoint`. */
export function parseUrl(flag: string, typed: unknown, route: string | null = null): ParsedUrl {
  const url = toUrl(flag, typed);
  const [routePath, routeQuery = ''] = route?.split(/\?(.*)/s) ?? [];
  const query = separateQuery(`${url.search.slice(1)}&${routeQuery}`);

  const base = url.pathname.replace(/\/{2,}/g, '/');
  const own = routePath === undefined ? null : `/${routePath.replace(/^\/+/, '')}`;
  const split = own === null ? splitRoute(base) : splitOwnRoute(base.replace(/\/$/, ''), own);

  const credentials = `${percentDecoded(url.username)}:${percentDecoded(url.password)}`;
  return {
    endpoint: {
      origin: url.origin,
      base: split.base,
      route: split.route,
      query: query.open,
    },
    backend: /^grpcs?:/i.test(String(typed)) ? 'triton-grpc' : split.backend,
    authorization:
      credentials === ':' ? null : `Basic ${Buffer.from(credentials).toString('base64')}`,
    secretQuery: query.keys,
    withheld: query.withheld,
  };
}

function splitOwnRoute(base: string, route: string): ReturnType<typeof splitRoute> {
  const shortBase = route.startsWith('/v1/') ? base.replace(/\/v1$/, '') : base;
  const known = splitRoute(shortBase + route);
  return known.route === null ? { base: shortBase, route, backend: null } : known;
}

/** A page that is only a path gets an empty origin. */
export function parseMetricsUrl(flag: string, typed: unknown): ParsedUrl {
  const text = readText(flag, typed);
  if (!/^\/(?!\/)/.test(text)) return parseUrl(flag, text);
  const page = parseUrl(flag, `http://replica${text}`);
  return { ...page, endpoint: { ...page.endpoint, origin: '' } };
}

export function readProxy(flag: string, value: unknown): ParsedUrl {
  const proxy = parseUrl(flag, value);
  if (proxy.endpoint.origin.startsWith('http:')) return proxy;
  throw userError('bad-url', {
    problem: `${flag} must be an http:// proxy.`,
    fix: 'An https server is reached through its tunnel.',
  });
}
