/* One generation: its request, its progress and its recorded times. */
#pragma once

#include "link.h"
#include "request.h"

typedef struct Stream {
  Request request;
  /* Counts from 0. The reply's id and its first token carry it, so that a client's rows join. */
  int serial;
  /* NULL once the client has hung up. */
  Link *link;
  /* The HTTP/2 stream of a gRPC call, else 0. */
  uint32_t call_id;

  int64_t arrived_ns;
  int64_t upload_ns; /* From the arrival of the request's first bytes to that of its last. */
  bool kernel_stamped;
  /* Open streams when this one began, itself included. */
  int open_streams;
  int tokens_made;
  int64_t *written_ns;

  int64_t due_ns;
  struct Stream *next_due;
  struct Stream *next_logged;
} Stream;
