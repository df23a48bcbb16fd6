/* What the floor client is asked to send, and when. */
#pragma once

#include "bytes.h"
#include "system.h"

typedef struct {
  int port;
  int requests;
  int max_concurrency;
  int output_tokens;
  /* Each request's due time, counted from the start of the run. */
  int64_t *due_ns;
  Bytes body;
} Plan;

Plan plan_from_flags(int count, char **words);
