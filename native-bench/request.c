#include "request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_HEAD_BYTES 65536
#define MAX_BODY_BYTES (64 << 20)
#define DEFAULT_OUTPUT_TOKENS 128
#define MAX_OUTPUT_TOKENS 131072
#define BLANKS " \t\r\n"

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static Route route_of(const char *head) {
  if (starts_with(head, "POST /v1/chat/completions ")) return ROUTE_CHAT;
  if (starts_with(head, "POST /v1/completions ")) return ROUTE_COMPLETIONS;
  if (starts_with(head, "GET /v1/models ")) return ROUTE_MODELS;
  if (starts_with(head, "GET /health ")) return ROUTE_HEALTH;
  return ROUTE_UNKNOWN;
}

static const char *find_header(const char *head, const char *end, const char *label) {
  for (const char *line = head; (line = memchr(line, '\n', end - line));) {
    line++;
    if (strncasecmp(line, label, strlen(label)) == 0) return line + strlen(label);
  }
  return NULL;
}

/* Moves from just inside a JSON string to just past it, counting its words. */
static const char *skip_string(const char *at, const char *end, int *words) {
  bool in_word = false;
  int count = 0;
  for (; at < end && *at != '"'; at++) {
    bool blank = *at == ' ';
    if (*at == '\\' && at + 1 < end) blank = *++at == 'n';
    /* Without a branch, since mispredictions would make a long prompt delay other streams. */
    count += !blank & !in_word;
    in_word = !blank;
  }
  *words += count;
  return at < end ? at + 1 : end;
}

static void read_field(const char *name, const char *value, Request *request) {
  if (starts_with(name, "stream\"")) request->streamed = *value == 't';
  if (starts_with(name, "include_usage\"")) request->wants_usage = *value == 't';
  if (starts_with(name, "max_tokens\"") || starts_with(name, "max_completion_tokens\"")) {
    long count = strtol(value, NULL, 10);
    if (count > MAX_OUTPUT_TOKENS) request->route = ROUTE_REFUSED;
    else if (count > 0) request->output_tokens = count;
  }
}

static void read_body(const char *at, const char *end, Request *request) {
  bool in_prompt = false;
  while (at < end && (at = memchr(at, '"', end - at))) {
    const char *text = at + 1;
    int words = 0;
    at = skip_string(text, end, &words);
    at += strspn(at, BLANKS);

    if (*at == ':') {
      read_field(text, at + 1 + strspn(at + 1, BLANKS), request);
      in_prompt = starts_with(text, "content\"") || starts_with(text, "text\"") ||
                  starts_with(text, "prompt\"");
    } else if (in_prompt) {
      request->prompt_words += words;
    }
  }
}

size_t request_parse(const Bytes *input, Request *request) {
  if (input->length == 0) return 0;
  *request = (Request){.route = ROUTE_REFUSED, .output_tokens = DEFAULT_OUTPUT_TOKENS};

  const char *head = input->data;
  const char *head_end = memmem(head, input->length, "\r\n\r\n", 4);
  if (!head_end) return input->length > MAX_HEAD_BYTES ? input->length : 0;

  const char *stated = find_header(head, head_end, "content-length:");
  size_t body_length = stated ? strtoul(stated, NULL, 10) : 0;
  if (body_length > MAX_BODY_BYTES || find_header(head, head_end, "transfer-encoding:")) {
    return input->length;
  }

  const char *body = head_end + 4;
  size_t length = body - head + body_length;
  if (input->length < length) return 0;

  const char *key = find_header(head, head_end, "x-request-id:");
  if (key) sscanf(key + strspn(key, " "), "%63[A-Za-z0-9_.:-]", request->key);
  request->route = route_of(head);
  read_body(body, body + body_length, request);
  return length;
}
