/** Which of a reply's choices is being read, and which have finished. */
export class ChoiceTracker {
  current = 0;
  /** That of the choice that finished last. */
  finishReason: string | null = null;
  /** Null while choice 0 is the only one. */
  private finished: Map<number, boolean> | null = null;

  get count(): number {
    return this.finished?.size ?? 1;
  }

  get isCurrentFinished(): boolean {
    return this.finished?.get(this.current) ?? this.finishReason !== null;
  }

  get areAllFinished(): boolean {
    if (this.finishReason === null) return false;
    return this.finished === null || ![...this.finished.values()].includes(false);
  }

  /** Returns whether the choice is a new one. */
  select(index: number): boolean {
    this.current = index;
    if (index === 0 || this.finished?.has(index)) return false;
    this.finished ??= new Map([[0, this.finishReason !== null]]);
    this.finished.set(index, false);
    return true;
  }

  finish(reason: string): void {
    this.finishReason = reason;
    this.finished?.set(this.current, true);
  }
}
