/* Lends tvmreg blocks of memory, and calls and times a library's C functions for it.

   running/memory.py is the other side, and describes the requests. */
enum { RESERVE = 8, WRITE, FILL, READ, FIND, INVOKE, OPEN, COPY, COPY_FROM_FILE, TIME };

/* WORDS has a pointer for each argument of the longest call. A function ignores further ones. */
#define PARAMETER(number) void *
#define ARGUMENT(number) (void *)call[1 + number]
static intptr_t invoke(const uintptr_t *call) {
  return ((intptr_t(*)(WORDS(PARAMETER)))call[0])(WORDS(ARGUMENT));
}

static char *get_address(void) { return (char *)(uintptr_t)get_number(); }

static const char *get_name(void) {
  static char name[4096];
  size_t size = get_number();
  get(name, size);
  name[size] = 0;
  return name;
}

static void answer(int64_t number) { put_number(RETURN), put_number(number); }

#if __STDC_HOSTED__
#include <fcntl.h>
#include <time.h>

enum { MOST_TICKS = 1 << 20, START = -1 };
static int64_t ticks[MOST_TICKS][2], tick_count;

static void tick(intptr_t mark) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (tick_count == MOST_TICKS) return;
  ticks[tick_count][0] = mark;
  ticks[tick_count++][1] = now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

static void time_calls(void) {
  const uintptr_t *calls = (uintptr_t *)get_address();
  int64_t count = get_number(), repeats = get_number();
  int status = 0;
  for (tick_count = 0; repeats-- && !status;) {
    tick(START);
    for (int64_t i = 0; i < count && !status; i++) {
      status = (int)invoke(calls + i * (1 + WORD_COUNT));
      tick(START - 1 - i);
    }
  }
  answer(status), put_number(tick_count), put(ticks, tick_count * sizeof *ticks);
}

static int is_emulated(void) {
  uint32_t maker[4] = {0};
#if defined __x86_64__ || defined __i386__
  __asm__("cpuid" : "=a"(maker[3]), "=b"(maker[0]), "=c"(maker[1]), "=d"(maker[2]) : "a"(0x40000000));
#endif
  return !memcmp(maker, "TCGTCGTCGTCG", 12);
}

static void copy_from_file(void) {
  int file = open(get_name(), O_RDONLY);
  char *place = get_address();
  int64_t size = get_number(), offset = get_number();
  for (ssize_t done; size && (done = pread(file, place, size, offset)) > 0; size -= done)
    place += done, offset += done;
  close(file);
  answer(size);
}
#else
/* For a function of libm that the firmware lacks. */
double computed_by_the_host(const char *name, double first, double second) {
  double result;
  put_number(CALL), put_text(name), put(&first, 8), put(&second, 8);
  get(&result, 8);
  return result;
}
#endif

static void serve(int64_t request) {
  if (request == RESERVE) {
    char *old = get_address();
#if __STDC_HOSTED__
    free(old);
#endif
    answer((uintptr_t)allocate(get_number()));
  } else if (request == WRITE || request == FILL || request == READ || request == COPY) {
    char *place = get_address();
    size_t size = get_number();
    if (request == WRITE) get(place, size);
    if (request == FILL) __builtin_memset(place, (int)get_number(), size);
    if (request == COPY) __builtin_memcpy(place, get_address(), size);
    if (request == READ) answer(size), put(place, size);
  } else if (request == FIND) {
    const char *name = get_name();
#if __STDC_HOSTED__
    if (!strcmp(name, "tvmreg tick")) return answer((uintptr_t)tick);
    if (!strcmp(name, "tvmreg emulated")) return answer(is_emulated());
    if (!strcmp(name, "tvmreg threads")) return answer((uintptr_t)SET_THREADS);
#endif
    answer((uintptr_t)symbol(name));
  } else if (request == INVOKE) {
    answer((uintptr_t)invoke((uintptr_t *)get_address()));
  }
#if __STDC_HOSTED__
  if (request == OPEN && has_opened(get_name())) fill_slots(), answer(0);
  if (request == COPY_FROM_FILE) copy_from_file();
  if (request == TIME) time_calls();
#endif
}

int main(int count, char **words) {
  open_line();
  if (!has_opened(count ? words[count - 1] : "")) return 0;
  fill_slots();
  answer(sizeof(void *));
  for (;;) serve(get_number());
}
