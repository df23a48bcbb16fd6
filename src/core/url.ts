import type { Endpoint } from './plan.js';

function withQuery(path: string, queries: readonly string[]): string {
  const query = queries.filter((part) => part !== '').join('&');
  return query === '' ? path : `${path}?${query}`;
}

function splitQuery(route: string): [path: string, query: string] {
  const mark = route.indexOf('?');
  return mark === -1 ? [route, ''] : [route.slice(0, mark), route.slice(mark + 1)];
}

/** Joins without doubling: `/openai/v1` and `/v1/models` give `/openai/v1/models`. */
function join(base: string, path: string): string {
  for (let cut = path.length; cut > 0; cut = path.lastIndexOf('/', cut - 1)) {
    if (base.endsWith(path.slice(0, cut))) return base + path.slice(cut);
  }
  return base + path || '/';
}

/** The path and query of a side route, such as `/v1/models`, under the endpoint's base. */
export function sidePath(endpoint: Endpoint, route: string): string {
  const [path, query] = splitQuery(route);
  return withQuery(join(endpoint.base, path), [endpoint.query, query]);
}

/** The path and query that load goes to. A route that the user gave replaces the back end's. */
export function requestPath(endpoint: Endpoint, backendRoute: string): string {
  if (endpoint.route === null) return sidePath(endpoint, backendRoute);
  const [, query] = splitQuery(backendRoute);
  return withQuery(endpoint.base + endpoint.route, [endpoint.query, query]);
}

/** The endpoint as the user gave it, without its secrets. */
export function endpointUrl(endpoint: Endpoint): string {
  return withQuery(endpoint.origin + endpoint.base + (endpoint.route ?? ''), [endpoint.query]);
}

/** Text that is not valid percent-encoding is returned as it is. */
export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
