/*
 * Runs a command and writes, as JSON on descriptor 3, what its whole process tree used. It adopts
 * orphans: helpers that a client never waits for, such as Python's fork server, would go uncounted.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "system.h"

#define REPORT_FD 3
#define STRAGGLER_SECONDS 2

static pid_t command;

static void end_tree(int signal_number) {
  (void)signal_number;
  kill(-command, SIGKILL);
}

static void start(char **words) {
  command = checked(fork(), "fork");
  /* Both sides make the group, so that it exists whichever runs first. */
  setpgid(command, 0);
  if (command == 0) checked(execvp(words[0], words), words[0]);

  int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM};
  for (size_t index = 0; index < sizeof endings / sizeof *endings; index++) {
    signal(endings[index], end_tree);
  }
}

static double seconds_of(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

int main(int count, char **words) {
  if (count < 2 || fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) < 0) {
    fail("usage: measure COMMAND [ARGUMENT...] 3>REPORT");
  }
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  checked(prctl(PR_SET_PDEATHSIG, SIGTERM), "prctl");

  int64_t started_ns = now_ns();
  int64_t ended_ns = started_ns;
  int exit_code = 0;
  start(words + 1);

  int status;
  for (pid_t child; (child = wait(&status)) > 0 || errno == EINTR;) {
    if (child != command) continue;
    ended_ns = now_ns();
    exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    alarm(STRAGGLER_SECONDS);
  }

  struct rusage usage;
  checked(getrusage(RUSAGE_CHILDREN, &usage), "getrusage");
  dprintf(REPORT_FD,
          "{\"exitCode\":%d,\"startedUs\":%" PRId64
          ",\"wallSeconds\":%.6f,\"cpuSeconds\":%.6f,"
          "\"largestProcessKib\":%ld}\n",
          exit_code, started_ns / NS_PER_US, (double)(ended_ns - started_ns) / NS_PER_SECOND,
          seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), usage.ru_maxrss);
}
