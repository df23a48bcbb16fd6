const REPLACEMENT = 0xfffd;

/** Turns text that a server resends whole in every frame into the pieces that are new. */
export class GrowingText {
  #seen = 0;
  #echo: string | null;

  /** `echo` is skipped if the text starts with it. */
  constructor(echo: string | null = null) {
    this.#echo = echo;
  }

  next(whole: string): string {
    if (this.#echo !== null && whole !== '') {
      if (whole.startsWith(this.#echo)) this.#seen = this.#echo.length;
      this.#echo = null;
    }

    // Half of a character shows as U+FFFD until a later token completes it.
    let end = whole.length;
    while (end > this.#seen && whole.charCodeAt(end - 1) === REPLACEMENT) end--;
    if (end <= this.#seen) return '';
    const piece = whole.slice(this.#seen, end);
    this.#seen = end;
    return piece;
  }
}
