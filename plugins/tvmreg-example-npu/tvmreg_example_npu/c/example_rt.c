/* The heap of the runtime example_rt, for one thread. The plugin defines HEAP_BYTES. */
#include <stddef.h>

#ifndef TVMREG_EXPORT /* In an archive, the user compiles this file. */
#define TVMREG_EXPORT
#endif
#define ALIGNMENT 16

static unsigned char heap[HEAP_BYTES] __attribute__((aligned(ALIGNMENT)));
static size_t used;

/* NULL if the heap has no room. */
TVMREG_EXPORT void *example_rt_alloc(size_t bytes) {
  if (bytes > HEAP_BYTES - used) return NULL;
  void *block = heap + used;
  used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return block;
}

TVMREG_EXPORT void example_rt_free_all(void) { used = 0; }
