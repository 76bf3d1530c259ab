/* The slots of the inputs in flight, from 0 to EXAMPLE_STREAM_DEPTH - 1. Call from one thread. */
#ifdef __cplusplus
extern "C" {
#endif

/* The slot for a new input, or -1 if all are taken. */
int example_stream_push(void);

/* Frees the oldest input's slot and returns it, or -1 if none is in flight. */
int example_stream_pop(void);

#ifdef __cplusplus
}
#endif
