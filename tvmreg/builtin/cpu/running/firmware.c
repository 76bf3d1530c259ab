/* Starts verify's server on a Cortex-M under qemu, and gives it its line through semihosting. */
#include <stddef.h>
#include <stdint.h>

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18, READ_BINARY = 1, APPEND_BINARY = 9 };
extern char heap_start[], heap_end[], stack_top[];
int main(int count, char **words);
void report_fault(const char *signal);
static uintptr_t input, output;

static uintptr_t ask_host(uintptr_t request, uintptr_t first, uintptr_t second, uintptr_t third) {
  uintptr_t block[] = {first, second, third};
  register uintptr_t result __asm__("r0") = request;
  register uintptr_t *given __asm__("r1") = block;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(given) : "memory");
  return result;
}

static void end(void) { ask_host(EXIT, 0, 0, 0); }

/* The host answers with the number of bytes that are left. */
static void transfer(uintptr_t request, uintptr_t file, uintptr_t data, size_t size) {
  for (size_t left; size; data += size - left, size = left)
    if ((left = ask_host(request, file, data, size)) >= size) end();
}

void put(const void *data, size_t size) { transfer(WRITE, output, (uintptr_t)data, size); }
void get(void *data, size_t size) { transfer(READ, input, (uintptr_t)data, size); }

void *allocate(int64_t size) {
  static const char path[] = "/dev/stderr", cause[] = "error: its tensors need more memory than qemu's board has\n";
  if (size <= heap_end - heap_start) return heap_start;
  transfer(WRITE, ask_host(OPEN, (uintptr_t)path, APPEND_BINARY, sizeof path - 1), (uintptr_t)cause, sizeof cause - 1);
  end();
  return 0;
}

void reset(void) {
  static const char from[] = "/dev/stdin", to[] = "/dev/stdout";
  *(volatile uint32_t *)0xE000ED88 |= 15 << 20; /* CPACR: switch on the float unit, if there is one. */
  __asm__ volatile("dsb; isb");
  input = ask_host(OPEN, (uintptr_t)from, READ_BINARY, sizeof from - 1);
  output = ask_host(OPEN, (uintptr_t)to, APPEND_BINARY, sizeof to - 1);
  main(0, 0);
  end();
}

static void fault(void) {
  /* In CFSR, UNDEFINSTR and NOCP. ARMv6-M has no such register, and there it reads as 0. */
  int is_illegal = *(volatile uint32_t *)0xE000ED28 & (1 << 16 | 1 << 19);
  report_fault(is_illegal ? "SIGILL" : "a hard fault");
  end();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))stack_top, reset, fault, fault};
