#include "pacer.h"

static void push(Queue *queue, Stream *stream) {
  stream->next_due = NULL;
  if (queue->first) queue->last->next_due = stream;
  else queue->first = stream;
  queue->last = stream;
}

static int64_t head_due_ns(const Queue *queue) {
  return queue->first ? queue->first->due_ns : NEVER;
}

/* A tie goes to the decoding streams, which is what puts first tokens last in a tick. */
static Queue *earliest(Pacer *pacer) {
  bool decode = head_due_ns(&pacer->decoding) <= head_due_ns(&pacer->prefilling);
  return decode ? &pacer->decoding : &pacer->prefilling;
}

void pacer_add(Pacer *pacer, Stream *stream) {
  if (stream->tokens_made > 0) {
    stream->due_ns += pacer->itl_ns;
    push(&pacer->decoding, stream);
    return;
  }

  stream->due_ns = stream->arrived_ns + pacer->ttft_ns;
  if (pacer->stepped && pacer->itl_ns > 0) {
    /* The nearest tick, so that the mean TTFT is the one asked for. */
    stream->due_ns = (stream->due_ns + pacer->itl_ns / 2) / pacer->itl_ns * pacer->itl_ns;
  }
  push(&pacer->prefilling, stream);
}

int64_t pacer_next_due_ns(Pacer *pacer) { return head_due_ns(earliest(pacer)); }

Stream *pacer_take(Pacer *pacer, int64_t time_ns) {
  Queue *queue = earliest(pacer);
  if (head_due_ns(queue) > time_ns) return NULL;

  Stream *stream = queue->first;
  queue->first = stream->next_due;
  return stream;
}
