/** A growable list of numbers outside the JavaScript heap, for per-row data. */
export class NumberList {
  length = 0;
  private items = new Float64Array(1024);

  push(number: number): void {
    if (this.length === this.items.length) {
      const larger = new Float64Array(this.length * 2);
      larger.set(this.items);
      this.items = larger;
    }
    this.items[this.length++] = number;
  }

  view(): Float64Array {
    return this.items.subarray(0, this.length);
  }
}
