/* The queue of the executor example_stream. The plugin puts its header before this. */
#ifndef TVMREG_EXPORT /* In an archive, the user compiles this file. */
#define TVMREG_EXPORT
#endif

static int oldest, in_flight;

TVMREG_EXPORT int example_stream_push(void) {
  if (in_flight == EXAMPLE_STREAM_DEPTH) return -1;
  return (oldest + in_flight++) % EXAMPLE_STREAM_DEPTH;
}

TVMREG_EXPORT int example_stream_pop(void) {
  if (in_flight == 0) return -1;
  int slot = oldest;
  oldest = (oldest + 1) % EXAMPLE_STREAM_DEPTH;
  in_flight--;
  return slot;
}
