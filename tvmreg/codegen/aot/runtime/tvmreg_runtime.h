/* What a model's generated tables, its kernels and the runtime know of each other. */
#ifndef TVMREG_RUNTIME_H
#define TVMREG_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

/* Generated for each model. TVMREG(name) gives a symbol the model's prefix, so that several
   models link into one program. */
#include "tvmreg_config.h"

/* Arm before version 6 has one core, and no atomic instructions. */
#if defined __arm__ && !defined __ARM_FEATURE_LDREX
#define TVMREG_HAS_THREADS 0
#else
#define TVMREG_HAS_THREADS TVMREG_HAS_SYSTEM
#endif

enum {
  TVMREG_OK,
  TVMREG_NULL_POINTER,
  TVMREG_BAD_INDEX,
  TVMREG_KERNEL_FAILED,
  TVMREG_BAD_COUNT,
  TVMREG_NO_THREADS,
  TVMREG_ZERO_DIVISOR
};

/* The program is a list of words. A tensor is given by its number.
     CALL    kernel, count, scratch, tensors...
     COPY    destination, source, and a tensor whose offset is the number of bytes
     UNLESS  tensor, its bytes, where to go on if they are all zero
     JUMP    where to go on */
enum { TVMREG_END, TVMREG_CALL, TVMREG_COPY, TVMREG_UNLESS, TVMREG_JUMP };

/* `place` counts through the inputs, the outputs, the workspaces and the weights' pools. */
typedef struct {
  tvmreg_offset offset;
  tvmreg_word place;
} tvmreg_tensor;

/* One call of a kernel, which gets it as its first argument. */
typedef struct {
  char *scratch;
  int status;
} tvmreg_call;

/* How TVM's code generator writes a kernel, and the body of a parallel loop. */
typedef int tvmreg_kernel(void *call, void *arguments, int32_t count, void *result);
typedef struct {
  void *barrier;
  int32_t count;
} tvmreg_team;
typedef int tvmreg_task(int number, tvmreg_team *team, void *data);

/* Generated. */
extern const tvmreg_word TVMREG(program)[];
extern const tvmreg_tensor TVMREG(tensors)[];
extern tvmreg_kernel *const TVMREG(kernels)[];

/* Behind the header's functions. */
int TVMREG(run)(void **places);
const char *TVMREG(error)(int status);
int TVMREG(set_threads)(int count);

/* For the kernels. In a parallel loop, `offset` counts within the thread's own scratch. The
   calling thread has that at the start of the call's. */
void *TVMREG(scratch)(tvmreg_call *call, int64_t offset);
void *TVMREG(task_scratch)(tvmreg_call *call, int64_t offset);
int64_t TVMREG(fault)(tvmreg_call *call, int status);
int TVMREG(launch)(tvmreg_task *task, void *data, int count);
int TVMREG(sort)(const void *data, void *values, void *indices, int64_t *order, int64_t rows,
                 int64_t length, int64_t stride, int64_t kept, int type, int index_type,
                 int ascending);

static inline char *tvmreg_aligned(void *memory) {
  return (char *)memory + (TVMREG_ALIGNMENT - (uintptr_t)memory % TVMREG_ALIGNMENT) % TVMREG_ALIGNMENT;
}

#endif
