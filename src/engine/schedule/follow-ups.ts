import type { Arrival } from './arrivals.js';

/** A turn of a conversation, with its due time. */
export interface DueTurn extends Arrival {
  readonly turn: number;
}

/** The next turns of open conversations: a binary heap, earliest first. */
export class FollowUps {
  private readonly heap: DueTurn[] = [];

  get first(): DueTurn | undefined {
    return this.heap[0];
  }

  get all(): readonly DueTurn[] {
    return this.heap;
  }

  add(turn: DueTurn): void {
    let place = this.heap.length;
    while (place > 0) {
      const parent = this.heap[(place - 1) >> 1] as DueTurn;
      if (parent.dueUs <= turn.dueUs) break;
      this.heap[place] = parent;
      place = (place - 1) >> 1;
    }
    this.heap[place] = turn;
  }

  dropFirst(): void {
    const last = this.heap.pop();
    if (last === undefined || this.heap.length === 0) return;

    let place = 0;
    for (let child = 1; child < this.heap.length; child = place * 2 + 1) {
      const left = this.heap[child] as DueTurn;
      const right = this.heap[child + 1];
      const earlier = right !== undefined && right.dueUs < left.dueUs ? right : left;
      if (last.dueUs <= earlier.dueUs) break;
      this.heap[place] = earlier;
      place = earlier === left ? child : child + 1;
    }
    this.heap[place] = last;
  }
}
