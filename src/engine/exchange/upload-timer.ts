import { nowUs } from '../../core/clock.js';
import type { RequestHandle } from '../../core/transport.js';

const POLL_MS = 1;

/**
 * Finds when the last byte of a large request left this host. The write itself returns as soon as
 * the bytes are queued, and the kernel reports no event when its queue is empty, so this polls.
 */
export class UploadTimer {
  private endUs: number | null = null;
  private handle: RequestHandle | null = null;

  /** `onUploaded` is called once the request's bytes are no longer needed. */
  constructor(private readonly onUploaded: () => void) {}

  start(handle: RequestHandle): void {
    // A transport that cannot tell may also need the bytes again, to resend them.
    if (handle.unsentBytes === undefined) return;
    this.handle = handle;
    // The socket is still in its write.
    queueMicrotask(this.poll);
  }

  /** Ends the polling. A reply shows that the upload was over by `replyUs`. */
  stop(sentUs: number | null, replyUs: number | null): number | null {
    const wasStarted = this.handle !== null;
    this.handle = null;
    if (!wasStarted || sentUs === null || replyUs === null) return null;
    return Math.max(0, Math.round(Math.min(this.endUs ?? replyUs, replyUs) - sentUs));
  }

  private readonly poll = (): void => {
    if (this.handle === null) return;
    if (this.handle.unsentBytes?.()) {
      setTimeout(this.poll, POLL_MS);
      return;
    }
    this.endUs = nowUs();
    this.onUploaded();
  };
}
