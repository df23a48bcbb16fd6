#include "floor-plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tls.h"

#define USAGE                                                                               \
  "usage: floor --port N --requests N [--rate N] [--arrival poisson|constant] [--seed N]\n" \
  "  [--max-concurrency N] [--input-tokens N] [--output-tokens N] [--ca-file F]"

/* With no rate, every request is due at once. */
static int64_t *draw_schedule(int requests, double rate, bool constant) {
  int64_t *due_ns = allocate(requests, sizeof *due_ns);
  double seconds = 0;
  for (int index = 1; index < requests && rate > 0; index++) {
    seconds += (constant ? 1 : -log(1 - drand48())) / rate;
    due_ns[index] = seconds * NS_PER_SECOND;
  }
  return due_ns;
}

static Bytes build_body(int input_tokens, int output_tokens) {
  Bytes body = {0};
  bytes_print(&body,
              "{\"model\":\"any\",\"stream\":true,\"stream_options\":{\"include_usage\":true},"
              "\"max_tokens\":%d,\"messages\":[{\"role\":\"user\",\"content\":\"",
              output_tokens);
  for (int index = 0; index < input_tokens; index++) bytes_print(&body, " token");
  bytes_print(&body, "\"}]}");
  return body;
}

Plan plan_from_flags(int count, char **words) {
  Plan plan = {.max_concurrency = INT32_MAX, .output_tokens = 128};
  int input_tokens = 512;
  double rate = 0;
  bool constant = false;

  for (int index = 1; index < count; index += 2) {
    const char *flag = words[index];
    const char *value = words[index + 1];
    if (!value) fail(USAGE);
    else if (!strcmp(flag, "--port")) plan.port = parse_number(flag, value);
    else if (!strcmp(flag, "--requests")) plan.requests = parse_number(flag, value);
    else if (!strcmp(flag, "--max-concurrency")) plan.max_concurrency = parse_number(flag, value);
    else if (!strcmp(flag, "--input-tokens")) input_tokens = parse_number(flag, value);
    else if (!strcmp(flag, "--output-tokens")) plan.output_tokens = parse_number(flag, value);
    else if (!strcmp(flag, "--rate")) rate = parse_number(flag, value);
    else if (!strcmp(flag, "--arrival") && !strcmp(value, "poisson")) constant = false;
    else if (!strcmp(flag, "--arrival") && !strcmp(value, "constant")) constant = true;
    else if (!strcmp(flag, "--seed")) srand48(parse_number(flag, value));
    else if (!strcmp(flag, "--ca-file")) tls_configure_client(value);
    else fail(USAGE);
  }
  if (!plan.port || plan.port > UINT16_MAX) fail(USAGE);
  if (!plan.requests || !plan.max_concurrency || !plan.output_tokens) fail(USAGE);

  plan.due_ns = draw_schedule(plan.requests, rate, constant);
  plan.body = build_body(input_tokens, plan.output_tokens);
  return plan;
}
