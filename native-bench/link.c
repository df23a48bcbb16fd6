#include "link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define READ_BYTES 65536

/* The kernel stamps with the wall clock. Keep the most precise of several offset readings. */
static int64_t wall_clock_lead_ns(void) {
  static int64_t lead_ns;
  if (lead_ns) return lead_ns;

  int64_t tightest_ns = NEVER;
  for (int attempt = 0; attempt < 16; attempt++) {
    struct timespec wall;
    int64_t before_ns = now_ns();
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t span_ns = now_ns() - before_ns;
    if (span_ns >= tightest_ns) continue;
    tightest_ns = span_ns;
    lead_ns = wall.tv_sec * NS_PER_SECOND + wall.tv_nsec - before_ns - span_ns / 2;
  }
  return lead_ns;
}

static void stamp_input(Link *link, struct msghdr *message) {
  struct cmsghdr *note = CMSG_FIRSTHDR(message);
  link->kernel_stamped = note && note->cmsg_type == SCM_TIMESTAMPNS;
  if (!link->kernel_stamped) {
    link->received_ns = now_ns();
    return;
  }

  struct timespec wall;
  memcpy(&wall, CMSG_DATA(note), sizeof wall);
  link->received_ns = wall.tv_sec * NS_PER_SECOND + wall.tv_nsec - wall_clock_lead_ns();
}

/* A failed write needs no handling here: the loop reports the same failure as an ended read. */
static void flush(Link *link) {
  if (link->output.length == 0) return;
  ssize_t count = send(link->fd, link->output.data, link->output.length, MSG_NOSIGNAL);
  if (count > 0) bytes_drop(&link->output, count);

  bool blocked = link->output.length > 0;
  if (blocked == link->awaiting_room) return;
  link->awaiting_room = blocked;
  loop_watch(EPOLL_CTL_MOD, link->fd, blocked ? EPOLLIN | EPOLLOUT : EPOLLIN, link);
}

static bool receive(Link *link) {
  static char wire[READ_BYTES];
  _Alignas(struct cmsghdr) char notes[CMSG_SPACE(sizeof(struct timespec))];
  struct iovec space = {wire, sizeof wire};
  struct msghdr message = {
      .msg_iov = &space, .msg_iovlen = 1, .msg_control = notes, .msg_controllen = sizeof notes};

  ssize_t count = recvmsg(link->fd, &message, 0);
  if (count <= 0) return count < 0 && errno == EAGAIN;
  stamp_input(link, &message);
  if (link->input.length == 0) link->began_ns = link->received_ns;

  if (!link->tls) {
    bytes_append(&link->input, wire, count);
    return true;
  }
  bool healthy = tls_decrypt(link->tls, wire, count, &link->input, &link->output);
  flush(link);
  return healthy;
}

void link_open(Link *link, int fd) {
  *link = (Link){.fd = fd, .tls = tls_open()};
  checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
  loop_watch(EPOLL_CTL_ADD, fd, EPOLLIN, link);
}

bool link_handle(Link *link, uint32_t events) {
  if (events & EPOLLOUT) flush(link);
  return events == EPOLLOUT || receive(link);
}

int64_t link_send(Link *link, const Bytes *plain) {
  if (link->tls) tls_encrypt(link->tls, plain, &link->output);
  else bytes_append(&link->output, plain->data, plain->length);

  int64_t written_ns = now_ns();
  flush(link);
  return written_ns;
}

void link_greet(Link *link) {
  tls_decrypt(link->tls, "", 0, &link->input, &link->output);
  flush(link);
}

void link_close(Link *link) {
  close(link->fd);
  if (link->tls) tls_close(link->tls);
  bytes_free(&link->input);
  bytes_free(&link->output);
}
