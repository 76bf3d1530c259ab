/* A server's line to tvmreg, on stdin and stdout. processes/lines.py is the other side. */
#define _GNU_SOURCE
#include <stddef.h>
#include <stdint.h>

enum { CALL, RETURN, ERROR, CHANGED, SIGNAL, OVERRUN };

#if __STDC_HOSTED__
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int channel;

static void put(const void *data, size_t size) {
  for (ssize_t done; size; size -= done, data = (const char *)data + done)
    if ((done = write(channel, data, size)) <= 0) _exit(3);
}

static void get(void *data, size_t size) {
  for (ssize_t done; size; size -= done, data = (char *)data + done)
    if ((done = read(0, data, size)) <= 0) _exit(0);
}

static void *allocate(int64_t size) {
  void *memory = 0;
  if ((uint64_t)size > SIZE_MAX || posix_memalign(&memory, 64, size ? size : 1)) {
    fputs("error: out of memory\n", stderr);
    _exit(3);
  }
  return memory;
}
#else
/* The firmware brings these. Each new block of memory may replace the last. */
void put(const void *data, size_t size), get(void *data, size_t size), *allocate(int64_t size);
#endif

static void put_number(int64_t number) { put(&number, 8); }

static int64_t get_number(void) {
  int64_t number;
  get(&number, 8);
  return number;
}

static void put_text(const char *text) {
  size_t size = 0;
  while (text[size]) size++;
  put_number(size);
  put(text, size);
}

/* Reporting the signal tells a kernel's fault from the emulator's, and works over ssh too.
   It is one write, since several threads may fault at once. */
void report_fault(const char *signal) {
  struct { int64_t sort, size; char text[16]; } report;
  report.sort = SIGNAL;
  for (report.size = 0; *signal; signal++) report.text[report.size++] = *signal;
  put(&report, 16 + report.size);
}

#if __STDC_HOSTED__
static void report_signal(int number) {
  report_fault(number == SIGILL ? "SIGILL" : number == SIGFPE ? "SIGFPE" : number == SIGBUS ? "SIGBUS"
               : number == SIGTRAP ? "SIGTRAP" : "SIGSEGV");
  _exit(0);
}

/* Else a kernel that hangs would outlast the line. */
static void watch_line(int number) {
  struct pollfd line = {channel, 0};
  if (poll(&line, 1, 0) > 0) _exit(3);
  alarm(2);
}
#endif

static void open_line(void) {
#if __STDC_HOSTED__
  static char spare[1 << 17];
  const int numbers[] = {SIGILL, SIGFPE, SIGBUS, SIGTRAP, SIGSEGV};
  struct sigaction action = {.sa_handler = report_signal, .sa_flags = SA_ONSTACK};
  channel = dup(1);
  dup2(2, 1); /* A kernel may print. */
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
  for (int i = 0; i < 5; i++) sigaction(numbers[i], &action, 0);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = watch_line, .sa_flags = SA_RESTART}, 0);
  alarm(2);
#endif
  put("tvmreg 1", 8);
}
