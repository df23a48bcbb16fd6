import { nowUs } from '../../core/clock.js';
import type { RequestHandle } from '../../core/transport.js';

const POLL_MS = 1;
/** Timers are accurate to a millisecond, so a poll that follows within this time was not delayed. */
const PROMPT_POLL_US = (POLL_MS + 1) * 1000;

/** A larger body exceeds a new connection's window, and so leaves in several round trips. */
export const LARGE_BODY_BYTES = 64 * 1024;

/**
 * Finds when the last byte of a large request left this host. The write itself returns as soon as
 * the bytes are queued, and the kernel reports no event when its queue is empty, so this polls.
 */
export class UploadTimer {
  /** How long this thread was held up while the rest of the request waited for it. */
  pausedUs = 0;
  private writingAtUs: number | null = null;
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
    this.countPause(replyUs ?? nowUs());
    const wasStarted = this.handle !== null;
    this.handle = null;
    if (!wasStarted || sentUs === null || replyUs === null) return null;
    return Math.max(0, Math.round(Math.min(this.endUs ?? replyUs, replyUs) - sentUs));
  }

  private countPause(untilUs: number): void {
    if (this.writingAtUs === null) return;
    this.pausedUs += Math.max(0, untilUs - this.writingAtUs - PROMPT_POLL_US);
    this.writingAtUs = null;
  }

  private readonly poll = (): void => {
    if (this.handle === null) return;
    const atUs = nowUs();
    this.countPause(atUs);
    if (this.handle.unsentBytes?.()) {
      if (this.handle.isWriting?.()) this.writingAtUs = atUs;
      setTimeout(this.poll, POLL_MS);
      return;
    }
    this.endUs = atUs;
    this.onUploaded();
  };
}
