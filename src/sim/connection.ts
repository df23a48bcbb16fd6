import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { nowUs } from '../core/clock.js';
import { HttpError } from './http-error.js';
import { BODY_LIMIT_BYTES, HttpReader, type HttpRequest } from './http-reader.js';

/** Replies on the connection, now or later, or throws an `HttpError`. */
export type Handler = (request: HttpRequest, connection: SimConnection, arrivalUs: number) => void;

export const LAST_CHUNK = '0\r\n\r\n';

export function httpChunk(text: string): string {
  return `${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`;
}

/**
 * HTTP/1.1 on a bare socket, one request at a time. node:http would encode each event's chunk
 * again and write it in several pieces; here an event is one write of a prebuilt buffer.
 */
export class SimConnection {
  /** Called if the socket closes before the reply has ended. */
  onAbort: (() => void) | null = null;
  private readonly reader = new HttpReader(() => this.write('HTTP/1.1 100 Continue\r\n\r\n'));
  private isReplying = false;
  private keepAlive = true;
  private sendsBody = true;
  private lastReadUs = 0;

  constructor(
    private readonly socket: Socket,
    private readonly handle: Handler,
  ) {
    socket.on('data', (bytes) => this.receive(bytes));
    socket.on('close', () => this.onAbort?.());
    // A client may reset the connection at any time. `close` follows, and cleans up.
    socket.on('error', () => {});
  }

  write(bytes: Buffer | string): void {
    if (this.socket.writable) this.socket.write(bytes);
  }

  /** The status line and headers. With no length, the body is chunked. */
  head(status: number, contentType: string, length: number | null): string {
    const framing = length === null ? 'transfer-encoding: chunked' : `content-length: ${length}`;
    const closing = this.keepAlive ? '' : 'connection: close\r\n';
    return (
      `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nserver: loadgen-sim\r\n` +
      `content-type: ${contentType}\r\n${framing}\r\n${closing}\r\n`
    );
  }

  send(status: number, contentType: string, body: string): void {
    const head = this.head(status, contentType, Buffer.byteLength(body));
    this.end(this.sendsBody ? head + body : head);
  }

  sendJson(status: number, value: object): void {
    this.send(status, 'application/json', JSON.stringify(value));
  }

  /** Writes the last bytes of a reply. */
  end(bytes: string): void {
    this.write(bytes);
    this.onAbort = null;
    if (!this.keepAlive) {
      this.socket.end();
      return;
    }
    this.isReplying = false;
    if (this.reader.bufferedBytes > 0) setImmediate(() => this.serveNext());
  }

  /** Writes these bytes and closes the connection, even if the reply is incomplete. */
  cut(bytes: string): void {
    this.keepAlive = false;
    this.end(bytes);
  }

  private receive(bytes: Buffer): void {
    this.lastReadUs = nowUs();
    this.reader.push(bytes);
    if (this.reader.bufferedBytes > 2 * BODY_LIMIT_BYTES) this.socket.destroy();
    else this.serveNext();
  }

  private serveNext(): void {
    if (this.isReplying || this.socket.destroyed) return;
    let request: HttpRequest | null = null;
    try {
      request = this.reader.next();
      if (request === null) return;
      this.isReplying = true;
      this.keepAlive = request.keepAlive;
      this.sendsBody = request.method !== 'HEAD';
      this.handle(request, this, this.lastReadUs);
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      this.isReplying = true;
      if (request === null) this.keepAlive = false;
      this.sendJson(error.status, error.body);
    }
  }
}
