/** A limit on open things, which remembers when each free slot came free. */
export class Slots {
  private readonly freedUs: Float64Array;
  private oldest = 0;
  private free = 0;
  private used = 0;
  private limit = 0;

  constructor(largestLimit: number) {
    this.freedUs = new Float64Array(Math.max(1, largestLimit));
  }

  get hasRoom(): boolean {
    return this.free > 0;
  }

  get freeShare(): number {
    return this.free / Math.max(1, this.limit);
  }

  /** A lower limit ends nothing: it takes effect as slots are given back. */
  setLimit(limit: number, atUs: number): void {
    this.limit = limit;
    this.free = Math.max(0, Math.min(this.free, limit - this.used));
    while (this.used + this.free < limit) this.add(atUs);
  }

  /** Takes the slot that has been free longest, and says since when. */
  take(): number {
    const freedUs = this.freedUs[this.oldest] as number;
    this.oldest = (this.oldest + 1) % this.freedUs.length;
    this.free--;
    this.used++;
    return freedUs;
  }

  giveBack(atUs: number): void {
    this.used--;
    if (this.used + this.free < this.limit) this.add(atUs);
  }

  private add(atUs: number): void {
    this.freedUs[(this.oldest + this.free++) % this.freedUs.length] = atUs;
  }
}
