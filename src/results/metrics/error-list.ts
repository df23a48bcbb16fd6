export interface ErrorCount {
  readonly kind: string;
  readonly message: string;
  readonly replica: number;
  readonly count: number;
}

const MOST_CAUSES = 50;

/** Failures by cause. Messages that differ only in their numbers or ids are one cause. */
export class ErrorList {
  private readonly causes = new Map<string, ErrorCount>();

  add(error: ErrorCount): void {
    const family = `${error.replica} ${error.kind}`;
    let key = `${family} ${error.message.replace(/[\w-]*\d[\w-]*/g, '#')}`;
    let { message } = error;
    if (!this.causes.has(key) && this.causes.size >= MOST_CAUSES) {
      key = family;
      message = 'Further messages, which the records hold';
    }
    const known = this.causes.get(key) ?? { ...error, message, count: 0 };
    this.causes.set(key, { ...known, count: known.count + error.count });
  }

  /** Most frequent first. */
  list(): ErrorCount[] {
    return [...this.causes.values()].sort((first, second) => second.count - first.count);
  }
}
