/*
 * The least that a client can do: send, take each read's kernel receive timestamp and count tokens,
 * with no HTTP or JSON parser. It understands only server.c's replies. Prints one line of JSON
 * per request.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "floor-plan.h"
#include "link.h"

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51
#endif

#define TOKEN_MARK "\"content\":\""
#define LAST_CHUNK "0\r\n\r\n"
#define EVENTS_PER_WAIT 1024
/* Sending pauses this often, so that a burst of requests does not keep replies waiting. */
#define SENDS_PER_TURN 4

typedef struct {
  int64_t cleared_ns;
  int64_t connect_ns;
  int64_t sent_ns;
  int tokens;
  int64_t *read_ns;
} Exchange;

typedef struct Connection {
  /* First, so that a pointer to the link is a pointer to the connection. */
  Link link;
  Exchange *exchange;
  int64_t opened_ns;
  struct Connection *next_idle;
} Connection;

static Plan plan;
static Exchange *exchanges;
static Connection *idle;
static int64_t start_ns;
static int begun;
static int finished;

static void send_request(Connection *connection) {
  static Bytes wire;
  Exchange *exchange = connection->exchange;
  wire.length = 0;
  bytes_print(&wire,
              "POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\nx-request-id: %td\r\n"
              "content-type: application/json\r\ncontent-length: %zu\r\n\r\n",
              exchange - exchanges, plan.body.length);
  bytes_append(&wire, plan.body.data, plan.body.length);

  if (connection->opened_ns) exchange->connect_ns = now_ns() - connection->opened_ns;
  connection->opened_ns = 0;
  exchange->sent_ns = link_send(&connection->link, &wire);
}

static Connection *open_connection(void) {
  Connection *connection = allocate(1, sizeof *connection);
  connection->opened_ns = now_ns();

  /* On loopback a blocking connect returns at once, and saves a turn of the loop. */
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(plan.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int fd = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  /*
   * Linux tries even ports first, and once they are taken each connect scans them all. Naming a
   * range, even the widest, turns that off on kernels from 6.8. Older ones ignore or refuse it.
   */
  setsockopt(fd, IPPROTO_IP, IP_LOCAL_PORT_RANGE, &(uint32_t){0xffff0001}, sizeof(uint32_t));
  checked(setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int)), "SO_TIMESTAMPNS");
  checked(connect(fd, (struct sockaddr *)&address, sizeof address), "connect");
  checked(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");

  link_open(&connection->link, fd);
  if (connection->link.tls) link_greet(&connection->link);
  return connection;
}

static void send_if_ready(Connection *connection) {
  Tls *tls = connection->link.tls;
  if (!connection->exchange->sent_ns && (!tls || tls_ready(tls))) send_request(connection);
}

static void begin_request(void) {
  Exchange *exchange = &exchanges[begun];
  int64_t due_ns = start_ns + plan.due_ns[begun++];
  if (exchange->cleared_ns < due_ns) exchange->cleared_ns = due_ns;
  exchange->read_ns = allocate(plan.output_tokens, sizeof(int64_t));

  Connection *connection = idle ? idle : open_connection();
  idle = connection->next_idle;
  connection->exchange = exchange;
  send_if_ready(connection);
}

static void finish_request(Connection *connection) {
  /* Slots pass on in order, so this completion admits the request one cap further on. */
  int64_t heir = (int64_t)finished++ + plan.max_concurrency;
  if (heir < plan.requests) exchanges[heir].cleared_ns = connection->link.received_ns;

  connection->exchange = NULL;
  connection->next_idle = idle;
  idle = connection;
}

/* Consumes whole events only, so a read may end anywhere. */
static void count_tokens(Connection *connection) {
  Exchange *exchange = connection->exchange;
  Bytes *input = &connection->link.input;
  if (input->length == 0) return;

  char *at = input->data;
  for (char *end; (end = strstr(at, "\n\n")); at = end + 2) {
    *end = 0;
    char *mark = strstr(at, TOKEN_MARK);
    if (!mark || mark[strlen(TOKEN_MARK)] == '"') continue;
    if (exchange->tokens == plan.output_tokens) fail("the server sent too many tokens");
    exchange->read_ns[exchange->tokens++] = connection->link.received_ns;
  }

  bool ended = strcmp(at, "\r\n" LAST_CHUNK) == 0;
  bytes_drop(input, ended ? input->length : (size_t)(at - input->data));
  if (ended) finish_request(connection);
}

static void handle(Connection *connection, uint32_t events) {
  if (!link_handle(&connection->link, events)) fail("a connection failed or was closed");
  if (!connection->exchange) return;
  send_if_ready(connection);
  count_tokens(connection);
}

static int64_t next_send_ns(void) {
  bool possible = begun < plan.requests && begun - finished < plan.max_concurrency;
  return possible ? start_ns + plan.due_ns[begun] : NEVER;
}

static void print_row(int index) {
  const Exchange *exchange = &exchanges[index];
  printf("{\"key\":\"%d\",\"dueUs\":%" PRId64 ",\"sendLagUs\":%" PRId64 ",\"readAfterUs\":[", index,
         plan.due_ns[index] / NS_PER_US,
         (exchange->sent_ns - exchange->cleared_ns - exchange->connect_ns) / NS_PER_US);
  for (int token = 0; token < exchange->tokens; token++) {
    printf("%s%" PRId64, token ? "," : "",
           (exchange->read_ns[token] - exchange->sent_ns) / NS_PER_US);
  }
  puts("]}");
}

int main(int count, char **words) {
  plan = plan_from_flags(count, words);
  exchanges = allocate(plan.requests, sizeof *exchanges);
  loop_open();

  start_ns = now_ns();
  while (finished < plan.requests) {
    struct epoll_event events[EVENTS_PER_WAIT];
    int ready = loop_wait(events, EVENTS_PER_WAIT, next_send_ns());
    for (int index = 0; index < ready; index++) {
      if (events[index].data.ptr) handle(events[index].data.ptr, events[index].events);
    }
    for (int sends = 0; sends < SENDS_PER_TURN && next_send_ns() <= now_ns(); sends++) {
      begin_request();
    }
  }
  for (int index = 0; index < plan.requests; index++) print_row(index);
}
