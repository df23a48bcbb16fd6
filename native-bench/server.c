/*
 * An OpenAI-style server on loopback that records the true times of its events. It prints its URL,
 * serves until its standard input ends, and then prints one line of JSON per request.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "grpc.h"
#include "pacer.h"
#include "reply.h"

#define USAGE                                                                     \
  "usage: server [--port N] [--ttft-ms N] [--itl-ms N] [--pacing even|stepped]\n" \
  "  [--cert FILE --key FILE] [--stop-after REQUESTS] [--grpc-tokens N]"
#define EVENTS_PER_WAIT 256
#define GRPC_TOKENS_PER_TURN 8

typedef struct {
  /* First, so that a pointer to the link is a pointer to the connection. */
  Link link;
  Stream *stream;
} Connection;

static Pacer pacer = {.ttft_ns = 200 * NS_PER_MS, .itl_ns = 60 * NS_PER_MS};
static int port;
static bool secure;
/* Above 0, the server speaks gRPC in place of HTTP/1.1, and every reply has this many tokens. */
static int grpc_tokens;
static int stop_after = INT32_MAX;

static Stream *first_logged;
static Stream **log_end = &first_logged;
static int next_serial;
static int open_streams;

static void begin_stream(Connection *connection, const Request *request, uint32_t call_id) {
  Stream *stream = allocate(1, sizeof *stream);
  *stream = (Stream){
      .request = *request,
      .serial = next_serial++,
      .link = &connection->link,
      .call_id = call_id,
      .arrived_ns = connection->link.received_ns,
      .upload_ns = connection->link.received_ns - connection->link.began_ns,
      .kernel_stamped = connection->link.kernel_stamped,
      .open_streams = ++open_streams,
      .written_ns = allocate(request->output_tokens, sizeof(int64_t)),
  };
  *log_end = stream;
  log_end = &stream->next_logged;

  if (!call_id) connection->stream = stream;
  if (request->streamed) link_send(stream->link, call_id ? grpc_head(stream) : reply_stream_head());
  pacer_add(&pacer, stream);
}

static void end_stream(Stream *stream) {
  ((Connection *)stream->link)->stream = NULL;
  stream->link = NULL;
  open_streams--;
}

static void serve_calls(Connection *connection) {
  Request request = {.output_tokens = grpc_tokens, .streamed = true};
  for (uint32_t id; (id = grpc_next_call(&connection->link));) begin_stream(connection, &request, id);
}

static void serve_input(Connection *connection) {
  if (grpc_tokens) return serve_calls(connection);

  Request request;
  size_t length;
  while (!connection->stream && (length = request_parse(&connection->link.input, &request))) {
    bytes_drop(&connection->link.input, length);
    bool generates = request.route == ROUTE_CHAT || request.route == ROUTE_COMPLETIONS;
    if (generates) begin_stream(connection, &request, 0);
    else link_send(&connection->link, reply_at_once(request.route));
  }
}

static void make_token(Stream *stream) {
  Connection *connection = (Connection *)stream->link;
  if (!connection) return;

  bool last = stream->tokens_made + 1 == stream->request.output_tokens;
  if (stream->request.streamed) {
    const Bytes *bytes = stream->call_id ? grpc_next_token(stream) : reply_next_token(stream);
    stream->written_ns[stream->tokens_made] = link_send(stream->link, bytes);
  } else if (last) {
    stream->written_ns[0] = link_send(stream->link, reply_unstreamed(stream));
  }
  stream->tokens_made++;

  if (last) {
    end_stream(stream);
    serve_input(connection);
  } else {
    pacer_add(&pacer, stream);
  }
}

static void handle(Connection *connection, uint32_t events) {
  if (link_handle(&connection->link, events)) {
    serve_input(connection);
    return;
  }
  if (connection->stream) end_stream(connection->stream);
  for (Stream *call = grpc_tokens ? first_logged : NULL; call; call = call->next_logged) {
    if (call->link == &connection->link) end_stream(call);
  }
  link_close(&connection->link);
  free(connection);
}

static void accept_all(int listener) {
  int fd;
  while ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0) {
    Connection *connection = allocate(1, sizeof *connection);
    link_open(&connection->link, fd);
  }
  if (errno == EMFILE) fail("out of descriptors at %d streams. Raise `ulimit -n`", open_streams);
}

static int listen_on_loopback(void) {
  int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  checked(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), "SO_REUSEADDR");
  /* Connections inherit this, so a request that waits to be accepted or read keeps its true time.
   */
  setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));

  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  checked(bind(fd, (struct sockaddr *)&address, sizeof address), "bind");
  checked(listen(fd, UINT16_MAX), "listen");
  checked(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}),
          "getsockname");

  printf("%s://127.0.0.1:%d\n", secure ? "https" : "http", ntohs(address.sin_port));
  fflush(stdout);
  return fd;
}

static void serve(int listener) {
  int input = STDIN_FILENO;
  loop_watch(EPOLL_CTL_ADD, listener, EPOLLIN, &listener);
  loop_watch(EPOLL_CTL_ADD, input, EPOLLIN, &input);

  while (next_serial < stop_after) {
    struct epoll_event events[EVENTS_PER_WAIT];
    int count = loop_wait(events, EVENTS_PER_WAIT, pacer_next_due_ns(&pacer));
    for (int index = 0; index < count; index++) {
      void *owner = events[index].data.ptr;
      if (owner == &listener) accept_all(listener);
      else if (owner && owner != &input) handle(owner, events[index].events);
      else if (owner && read(input, &(char){0}, 1) <= 0) return;
    }

    int64_t time_ns = now_ns();
    /* Calls share a connection, so each must be read before the next arrives to keep its stamp. */
    int left = grpc_tokens ? GRPC_TOKENS_PER_TURN : INT32_MAX;
    for (Stream *stream; left-- && (stream = pacer_take(&pacer, time_ns));) make_token(stream);
  }
}

static void print_truth(const Stream *stream) {
  printf("{\"serial\":%d,\"key\":\"%s\",\"arrivedUs\":%" PRId64 ",\"uploadUs\":%" PRId64
         ",\"kernelStamped\":%s,"
         "\"openStreams\":%d,\"promptWords\":%d,\"outputTokens\":%d,\"writtenAfterUs\":[",
         stream->serial, stream->request.key, stream->arrived_ns / NS_PER_US,
         stream->upload_ns / NS_PER_US, stream->kernel_stamped ? "true" : "false",
         stream->open_streams, stream->request.prompt_words, stream->request.output_tokens);
  for (int index = 0; index < stream->tokens_made && stream->written_ns[index]; index++) {
    printf("%s%" PRId64, index ? "," : "",
           (stream->written_ns[index] - stream->arrived_ns) / NS_PER_US);
  }
  puts("]}");
}

static void read_flags(int count, char **words) {
  const char *certificate_file = NULL;
  const char *key_file = NULL;
  for (int index = 1; index < count; index += 2) {
    const char *flag = words[index];
    const char *value = words[index + 1];
    if (!value) fail(USAGE);
    else if (!strcmp(flag, "--port")) port = parse_number(flag, value);
    else if (!strcmp(flag, "--ttft-ms")) pacer.ttft_ns = parse_number(flag, value) * NS_PER_MS;
    else if (!strcmp(flag, "--itl-ms")) pacer.itl_ns = parse_number(flag, value) * NS_PER_MS;
    else if (!strcmp(flag, "--pacing") && !strcmp(value, "even")) pacer.stepped = false;
    else if (!strcmp(flag, "--pacing") && !strcmp(value, "stepped")) pacer.stepped = true;
    else if (!strcmp(flag, "--stop-after")) stop_after = parse_number(flag, value);
    else if (!strcmp(flag, "--grpc-tokens")) grpc_tokens = parse_number(flag, value);
    else if (!strcmp(flag, "--cert")) certificate_file = value;
    else if (!strcmp(flag, "--key")) key_file = value;
    else fail(USAGE);
  }

  if (!certificate_file != !key_file || port > UINT16_MAX) fail(USAGE);
  secure = certificate_file != NULL;
  if (secure) tls_configure_server(certificate_file, key_file);
}

int main(int count, char **words) {
  read_flags(count, words);
  loop_open();
  serve(listen_on_loopback());
  for (Stream *stream = first_logged; stream; stream = stream->next_logged) print_truth(stream);
}
