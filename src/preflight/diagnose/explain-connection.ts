import type { ErrorCode } from '../../core/codes.js';
import type { UserError } from '../../core/errors.js';
import type { Endpoint, Target } from '../../core/plan.js';
import type { Failure } from '../../core/record.js';
import { endpointUrl } from '../../core/url.js';
import { formatMs } from '../../io/text.js';
import { preflightError } from '../settings.js';
import { shellWord } from './command-hint.js';

export type Cause = readonly [code: ErrorCode, problem: string, fix: string];

const PROXY_VARIABLES = ['HTTPS_PROXY', 'https_proxy', 'HTTP_PROXY', 'http_proxy'];

function proxyAdvice(target: Target): string {
  const variable = PROXY_VARIABLES.find((name) => process.env[name]);
  if (target.proxy !== null || variable === undefined) return '';
  return ` ${variable} is set, but a proxy is used only with --proxy.`;
}

function withOtherScheme(endpoint: Endpoint): string {
  const swapped = endpointUrl(endpoint).replace(/^https?/, (now) =>
    now === 'http' ? 'https' : 'http',
  );
  return `--url ${shellWord(swapped)}`;
}

function tlsCause(endpoint: Endpoint, message: string): Cause {
  const { origin } = endpoint;
  if (/wrong.version.number|packet.length.too.long|record.layer|unknown.protocol/i.test(message)) {
    return ['wrong-scheme', `${origin} does not use TLS.`, `Try ${withOtherScheme(endpoint)}`];
  }
  let remedy = "Give the certificate of the server's authority with --ca-file";
  if (/altname|hostname/i.test(message)) remedy = 'Put a name that the certificate covers in --url';
  else if (/expired/i.test(message)) remedy = "Renew the server's certificate";
  const fix = `${remedy}, or skip the check with --insecure.`;
  return ['tls-failed', `No trusted TLS connection to ${origin} could be made.`, fix];
}

function protocolAdvice(target: Target, endpoint: Endpoint): string {
  const other =
    target.backend === 'triton-grpc'
      ? "Triton's gRPC port is usually 8001; for its HTTP port, use --backend triton."
      : "For Triton's gRPC port, use --backend triton-grpc.";
  const isPlain = endpoint.origin.startsWith('http:');
  return isPlain ? `If the port expects TLS, try ${withOtherScheme(endpoint)}\n${other}` : other;
}

function causeOf(target: Target, endpoint: Endpoint, failure: Failure): Cause {
  const { origin } = endpoint;
  const unreachable = (problem: string, fix: string): Cause => ['server-unreachable', problem, fix];
  switch (failure.kind) {
    case 'connection-refused':
      return unreachable(
        `Nothing is listening at ${target.proxy ?? origin}.`,
        `Check the host and port in ${target.proxy ? '--proxy' : '--url'}, and that the server is running.`,
      );
    case 'dns':
      return unreachable(
        `The host name "${new URL(target.proxy ?? origin).hostname}" could not be resolved.`,
        `Check its spelling. A Kubernetes service name resolves only inside its cluster.${proxyAdvice(target)}`,
      );
    case 'connect-timeout':
      return unreachable(
        `No connection to ${origin} opened within ${formatMs(target.connectTimeoutMs)}.`,
        `Check the address, and any firewall in between.${proxyAdvice(target)}`,
      );
    case 'connection-reset':
      return unreachable(
        `${origin} closed the connection without a response.`,
        protocolAdvice(target, endpoint),
      );
    case 'tls':
      return tlsCause(endpoint, failure.message);
    case 'bad-http': {
      const protocol = target.backend === 'triton-grpc' ? 'gRPC' : 'HTTP/1.1';
      const problem = `${origin} answered in a protocol other than ${protocol}.`;
      return ['wrong-protocol', problem, protocolAdvice(target, endpoint)];
    }
    case 'proxy': {
      const problem = `The proxy did not open a tunnel to ${origin}.`;
      return ['proxy-failed', problem, 'Check --proxy and its password, or leave it out.'];
    }
    case 'client-descriptors':
    case 'client-ports': {
      const problem = 'This host cannot open another connection.';
      return ['host-limit', problem, 'Raise `ulimit -n`, or close other programs.'];
    }
    case 'client-error': {
      const fix = 'Check --header, --extra-body and any template or module in --backend.';
      return ['request-not-built', 'The request could not be built.', fix];
    }
    default:
      return unreachable(
        `${origin} cannot be reached.`,
        `Check --url and the network.${proxyAdvice(target)}`,
      );
  }
}

/** Explains a request that got no HTTP response. */
export function explainConnection(
  target: Target,
  endpoint: Endpoint,
  failure: Failure,
  request: string,
): UserError {
  const [code, problem, fix] = causeOf(target, endpoint, failure);
  return preflightError(code, { problem, evidence: `${request}: ${failure.message}`, fix });
}
