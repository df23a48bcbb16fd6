#include "reply.h"

#include <time.h>

#define MODEL "ground-truth-8b-instruct"

/* Escapes and non-ASCII text are here so that no client's fast path does less work than usual. */
static const char *const TOKENS[] = {
    " The",    " server", " writes",   " each", " token", ",",      " and",     " a",
    " client", " reads",  " it",       ".",     "\\n\\n", " Every", " request", " has",
    " its",    " own",    " schedule", " \\\"", "time",   "\\\"",   " of",      " arrival",
    " in",     " the",    " café",     " that", " is",    " open",  " today",
};

static Bytes wire;
static Bytes body;

static void clear(void) { wire.length = body.length = 0; }

static bool is_chat(const Stream *stream) { return stream->request.route == ROUTE_CHAT; }

static const Bytes *wrap_whole(const char *status) {
  bytes_print(&wire, "HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %zu\r\n\r\n",
              status, body.length);
  bytes_append(&wire, body.data, body.length);
  return &wire;
}

/* Moves the body onto the wire as one event in an HTTP chunk of its own. */
static void wrap_event(void) {
  bytes_print(&wire, "%zx\r\ndata: %s\n\n\r\n", body.length + sizeof "data: \n\n" - 1, body.data);
  body.length = 0;
}

static void print_opening(const Stream *stream) {
  const char *chat_object = stream->request.streamed ? "chat.completion.chunk" : "chat.completion";
  bytes_print(&body,
              "{\"id\":\"%s-%032d\",\"object\":\"%s\",\"created\":%ld,\"model\":\"" MODEL
              "\",\"choices\":[",
              is_chat(stream) ? "chatcmpl" : "cmpl", stream->serial,
              is_chat(stream) ? chat_object : "text_completion", (long)time(NULL));
}

static void print_token(const Stream *stream, int index) {
  if (index == 0) bytes_print(&body, "Reply#%d#", stream->serial);
  else
    bytes_print(&body, "%s", TOKENS[(stream->serial + index) % (sizeof TOKENS / sizeof *TOKENS)]);
}

/* Prints a choice whose text is the tokens from `first` up to `end`, exclusive. */
static void print_choice(const Stream *stream, int first, int end, bool with_role, bool finished) {
  print_opening(stream);
  if (is_chat(stream)) {
    bytes_print(&body, "{\"index\":0,\"%s\":{%s\"content\":\"",
                stream->request.streamed ? "delta" : "message",
                with_role ? "\"role\":\"assistant\"," : "");
  } else {
    bytes_print(&body, "{\"index\":0,\"text\":\"");
  }

  for (int index = first; index < end; index++) print_token(stream, index);
  bytes_print(&body, "\"%s,\"logprobs\":null,\"finish_reason\":%s,\"token_ids\":null}",
              is_chat(stream) ? "}" : "", finished ? "\"length\"" : "null");
}

static void print_usage(const Request *request) {
  bytes_print(&body,
              "],\"usage\":{\"prompt_tokens\":%d,\"total_tokens\":%d,\"completion_tokens\":%d}}",
              request->prompt_words, request->prompt_words + request->output_tokens,
              request->output_tokens);
}

static void add_choice_event(const Stream *stream, int first, int end, bool with_role,
                             bool finished) {
  print_choice(stream, first, end, with_role, finished);
  bytes_print(&body, "]}");
  wrap_event();
}

static void add_ending(const Stream *stream) {
  add_choice_event(stream, 0, 0, false, true);
  if (stream->request.wants_usage) {
    print_opening(stream);
    print_usage(&stream->request);
    wrap_event();
  }
  bytes_print(&body, "[DONE]");
  wrap_event();
  bytes_print(&wire, "0\r\n\r\n");
}

const Bytes *reply_at_once(Route route) {
  clear();
  switch (route) {
    case ROUTE_HEALTH:
      bytes_print(&body, "{}");
      return wrap_whole("200 OK");
    case ROUTE_MODELS:
      bytes_print(&body, "{\"object\":\"list\",\"data\":[{\"id\":\"" MODEL
                         "\",\"object\":\"model\","
                         "\"owned_by\":\"vllm\",\"root\":\"" MODEL
                         "\",\"parent\":null,"
                         "\"max_model_len\":131072}]}");
      return wrap_whole("200 OK");
    case ROUTE_REFUSED:
      bytes_print(&body, "{\"detail\":\"The request is too large, or has no Content-Length\"}");
      return wrap_whole("400 Bad Request");
    default:
      bytes_print(&body, "{\"detail\":\"Not Found\"}");
      return wrap_whole("404 Not Found");
  }
}

const Bytes *reply_stream_head(void) {
  clear();
  bytes_print(&wire,
              "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\n"
              "transfer-encoding: chunked\r\n\r\n");
  return &wire;
}

const Bytes *reply_next_token(const Stream *stream) {
  int index = stream->tokens_made;
  clear();
  /* In one write with the first token, so counting the role as a token does not change TTFT. */
  if (index == 0 && is_chat(stream)) add_choice_event(stream, 0, 0, true, false);
  add_choice_event(stream, index, index + 1, false, false);
  if (index + 1 == stream->request.output_tokens) add_ending(stream);
  return &wire;
}

const Bytes *reply_unstreamed(const Stream *stream) {
  clear();
  print_choice(stream, 0, stream->request.output_tokens, true, true);
  print_usage(&stream->request);
  return wrap_whole("200 OK");
}
