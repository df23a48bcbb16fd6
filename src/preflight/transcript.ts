import type { ProbeResult } from '../core/probe.js';
import type { ResponseHeaders } from '../core/transport.js';
import { printable } from '../io/text.js';

const LINE_CHARACTERS = 300;
const BODY_LINES = 6;

function headerLines(headers: ResponseHeaders): string[] {
  return Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
}

/** The settings of a request follow its prompt, so a long one loses its middle. */
function shorten(line: string): string {
  if (line.length <= LINE_CHARACTERS) return printable(line);
  const half = LINE_CHARACTERS / 2;
  return `${printable(line.slice(0, half))} … ${printable(line.slice(-half))}`;
}

/** A probe and the start of its reply, as `-v` shows them. */
export function transcript(result: ProbeResult): string {
  const request = [`${result.method} ${result.url}`, ...headerLines(result.requestHeaders)];
  const isGrpc = [result.requestHeaders, result.responseHeaders].some((headers) =>
    String(headers['content-type']).startsWith('application/grpc'),
  );
  if (result.requestBody !== '') request.push(isGrpc ? '(protobuf)' : result.requestBody);

  const body = isGrpc
    ? [`(protobuf, with the text: ${result.text})`]
    : result.responseBody.split(/[\r\n\0]+/).filter((line) => line !== '');
  const reply =
    result.status === null
      ? [`no answer: ${result.failure?.message ?? 'cancelled'}`]
      : [`${result.status}`, ...headerLines(result.responseHeaders), ...body.slice(0, BODY_LINES)];
  if (body.length > BODY_LINES) reply.push('…');

  const marked = (mark: string, lines: string[]) => lines.map((line) => `${mark} ${shorten(line)}`);
  return [...marked('>', request), ...marked('<', reply), ''].join('\n');
}
