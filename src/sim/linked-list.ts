export interface ListNode<Item> {
  previous: Item | null;
  next: Item | null;
}

/** An intrusive doubly linked list, for constant-time removal. An item is in at most one list. */
export class LinkedList<Item extends ListNode<Item>> {
  first: Item | null = null;
  last: Item | null = null;
  size = 0;

  push(item: Item): void {
    this.insert(item, this.last, null);
  }

  unshift(item: Item): void {
    this.insert(item, null, this.first);
  }

  remove(item: Item): void {
    if (item.previous) item.previous.next = item.next;
    else this.first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.last = item.previous;
    item.previous = null;
    item.next = null;
    this.size--;
  }

  private insert(item: Item, previous: Item | null, next: Item | null): void {
    item.previous = previous;
    item.next = next;
    if (previous) previous.next = item;
    else this.first = item;
    if (next) next.previous = item;
    else this.last = item;
    this.size++;
  }
}
