/* The clock, the event loop and fatal error handling, shared by every program here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

#define NS_PER_US 1000
#define NS_PER_MS 1000000
#define NS_PER_SECOND 1000000000LL
#define NEVER INT64_MAX

/* CLOCK_MONOTONIC, which is also Node's `process.hrtime`. */
int64_t now_ns(void);

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Passes on the result of a system call, or fails with its reason. */
int checked(int result, const char *what);
void *allocate(size_t count, size_t size);
double parse_number(const char *flag, const char *text);

/* Creates the process's one event loop, and raises the descriptor limit as far as it goes. */
void loop_open(void);
void loop_watch(int operation, int fd, uint32_t events, void *owner);
/* Waits for events, but not past the deadline. An event with no owner is the timer's. */
int loop_wait(struct epoll_event *events, int capacity, int64_t deadline_ns);
