#include "system.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <time.h>

static int epoll_fd;
static int timer_fd;
static int64_t armed_ns = NEVER;

int64_t now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

void fail(const char *format, ...) {
  va_list values;
  va_start(values, format);
  fprintf(stderr, "%s: ", program_invocation_short_name);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  va_end(values);
  exit(1);
}

int checked(int result, const char *what) {
  if (result < 0) fail("%s: %s", what, strerror(errno));
  return result;
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) fail("out of memory");
  return memory;
}

double parse_number(const char *flag, const char *text) {
  char *end;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= 0 && value <= INT32_MAX)) {
    fail("%s needs a number from 0 to %d, not \"%s\"", flag, INT32_MAX, text);
  }
  return value;
}

void loop_open(void) {
  struct rlimit limit;
  checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");

  epoll_fd = checked(epoll_create1(0), "epoll_create1");
  /* epoll's own timeout counts whole milliseconds. Edge triggering saves reading the timer. */
  timer_fd = checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK), "timerfd_create");
  loop_watch(EPOLL_CTL_ADD, timer_fd, EPOLLIN | EPOLLET, NULL);
}

void loop_watch(int operation, int fd, uint32_t events, void *owner) {
  struct epoll_event event = {.events = events, .data.ptr = owner};
  checked(epoll_ctl(epoll_fd, operation, fd, &event), "epoll_ctl");
}

int loop_wait(struct epoll_event *events, int capacity, int64_t deadline_ns) {
  bool overdue = deadline_ns <= now_ns();
  if (!overdue && deadline_ns != NEVER && deadline_ns != armed_ns) {
    struct itimerspec alarm = {
        .it_value = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND}};
    checked(timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &alarm, NULL), "timerfd_settime");
    armed_ns = deadline_ns;
  }

  int count = epoll_wait(epoll_fd, events, capacity, overdue ? 0 : -1);
  return count < 0 && errno == EINTR ? 0 : checked(count, "epoll_wait");
}
