const OPEN = '<think>';
const CLOSE = '</think>';

/**
 * Finds where the answer starts in a reply whose text opens with a `<think>` block, as it does on a
 * server without a reasoning parser. Any other reply is decided by its first visible character.
 * It follows the first choice that sends text.
 */
export class InlineReasoning {
  /** While true, the reply's text must be passed to `add`. */
  isUndecided = true;
  isFound = false;
  /** The index of the first event with visible text after the block. */
  answerEvent: number | null = null;

  private isClosed = false;
  private choice: number | null = null;
  /** Text that may be the start of a tag, which can span events. */
  private tail = '';

  add(piece: string, choice: number, event: number): void {
    this.choice ??= choice;
    if (choice !== this.choice) return;
    let text = this.tail + piece;
    this.tail = '';

    if (!this.isFound) {
      text = text.trimStart();
      this.isFound = text.startsWith(OPEN);
      if (!this.isFound) {
        this.isUndecided = OPEN.startsWith(text);
        this.tail = text;
        return;
      }
    }

    if (!this.isClosed) {
      const at = text.indexOf(CLOSE);
      this.isClosed = at !== -1;
      if (!this.isClosed) {
        this.tail = text.slice(1 - CLOSE.length);
        return;
      }
      text = text.slice(at + CLOSE.length);
    }

    if (text.trim() === '') return;
    this.answerEvent = event;
    this.isUndecided = false;
  }
}
