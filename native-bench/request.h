/* Reads what the server needs from an HTTP request. It does not validate the JSON. */
#pragma once

#include <stdbool.h>

#include "bytes.h"

typedef enum {
  ROUTE_UNKNOWN,
  ROUTE_HEALTH,
  ROUTE_MODELS,
  ROUTE_CHAT,
  ROUTE_COMPLETIONS,
  /* Too large, or with a body of unstated length. */
  ROUTE_REFUSED,
} Route;

typedef struct {
  Route route;
  /* The X-Request-Id header, up to its first unusual character. */
  char key[64];
  int prompt_words;
  int output_tokens;
  bool streamed;
  bool wants_usage;
} Request;

/* Returns how many bytes the first request takes, or 0 while it is incomplete. */
size_t request_parse(const Bytes *input, Request *request);
