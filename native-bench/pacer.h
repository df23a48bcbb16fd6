/* Decides when each stream's next token is due. */
#pragma once

#include "stream.h"

typedef struct {
  Stream *first;
  Stream *last;
} Queue;

/* Every stream has the same delays, so plain queues stay in order and no heap is needed. */
typedef struct {
  int64_t ttft_ns;
  int64_t itl_ns;
  /* All streams emit on one tick, first tokens last, as a batching engine may. */
  bool stepped;
  Queue prefilling;
  Queue decoding;
} Pacer;

/* Queues a stream for its next token. */
void pacer_add(Pacer *pacer, Stream *stream);
int64_t pacer_next_due_ns(Pacer *pacer);
/* Removes the earliest stream that is due by the given time, if there is one. */
Stream *pacer_take(Pacer *pacer, int64_t time_ns);
