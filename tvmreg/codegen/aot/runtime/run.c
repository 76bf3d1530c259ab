/* Runs a model's program. It has no state, so any number of calls may run at once. */
#include "tvmreg_runtime.h"

/* TVM's TVMFFIAny. Of the DLTensor that it points at, these kernels need only `data`. */
typedef struct {
  int32_t type, length;
  union {
    void *pointer;
    int64_t number;
  } value;
} argument;
typedef struct {
  void *data;
  int64_t unused[5];
} descriptor;
enum { POINTS_AT_A_DLTENSOR = 7 };

static int call_kernel(size_t kernel, void *scratch, size_t count, void *const *data) {
  descriptor tensors[TVMREG_MOST_ARGUMENTS];
  argument arguments[TVMREG_MOST_ARGUMENTS], result = {0, 0, {0}};
  tvmreg_call call = {scratch, TVMREG_OK};
  for (size_t i = 0; i < count; i++) {
    tensors[i] = (descriptor){data[i], {0}};
    arguments[i] = (argument){POINTS_AT_A_DLTENSOR, 0, {&tensors[i]}};
  }
  if (TVMREG(kernels)[kernel](&call, arguments, (int32_t)count, &result)) return TVMREG_KERNEL_FAILED;
  return call.status;
}

static char *address(void **places, tvmreg_word number) {
  const tvmreg_tensor *tensor = &TVMREG(tensors)[number];
  return (char *)places[tensor->place] + tensor->offset;
}

static int is_zero(const char *bytes, size_t count) {
  while (count)
    if (bytes[--count]) return 0;
  return 1;
}

int TVMREG(run)(void **places) {
  const tvmreg_word *at = TVMREG(program);
  void (*after_kernel)(uintptr_t number) = 0;
  if ((intptr_t)places[0] == -1) {
    /* No tensor lies there, and the workspace is a probe. That of `tvmreg verify` has a kernel's
       number, its count of tensors, its scratch, and those tensors. That of `tvmreg bench` has -1,
       a function to call after each kernel, and the arguments of a run. */
    void **probe = places[TVMREG_TENSORS];
    if ((intptr_t)probe[0] != -1)
      return call_kernel((uintptr_t)probe[0], tvmreg_aligned(probe[2]), (uintptr_t)probe[1], probe + 3);
    after_kernel = (void (*)(uintptr_t))(uintptr_t)probe[1];
    for (int i = 0; i < TVMREG_TENSORS + TVMREG_WORKSPACES; i++) places[i] = probe[2 + i];
  }
  for (int i = 0; i < TVMREG_TENSORS + TVMREG_WORKSPACES; i++) {
    if (!places[i]) return TVMREG_NULL_POINTER;
    if (i >= TVMREG_TENSORS) places[i] = tvmreg_aligned(places[i]);
  }
  for (;;) {
    void *data[TVMREG_MOST_ARGUMENTS];
    int status;
    switch (at[0]) {
      case TVMREG_CALL:
        for (size_t i = 0; i < at[2]; i++) data[i] = address(places, at[4 + i]);
        status = call_kernel(at[1], address(places, at[3]), at[2], data);
        if (status) return status;
        if (after_kernel) after_kernel(at[1]);
        at += 4 + at[2];
        break;
      case TVMREG_COPY:
        __builtin_memcpy(address(places, at[1]), address(places, at[2]), TVMREG(tensors)[at[3]].offset);
        at += 4;
        break;
      case TVMREG_UNLESS:
        at = is_zero(address(places, at[1]), at[2]) ? TVMREG(program) + at[3] : at + 4;
        break;
      case TVMREG_JUMP:
        at = TVMREG(program) + at[1];
        break;
      default:
        return TVMREG_OK;
    }
  }
}

const char *TVMREG(error)(int status) {
  switch (status) {
    case TVMREG_OK: return "no error";
    case TVMREG_NULL_POINTER: return "a pointer is NULL";
    case TVMREG_BAD_INDEX: return "an index is out of range";
    case TVMREG_KERNEL_FAILED: return "an assertion of a kernel failed";
    case TVMREG_BAD_COUNT: return "there cannot be that many threads";
    case TVMREG_NO_THREADS: return "the system did not start all threads";
    case TVMREG_ZERO_DIVISOR: return "an integer is divided by 0";
    default: return "unknown status";
  }
}

void *TVMREG(scratch)(tvmreg_call *call, int64_t offset) { return call->scratch + offset; }

/* The kernel goes on with a harmless value, and its result counts for nothing. */
int64_t TVMREG(fault)(tvmreg_call *call, int status) {
#if TVMREG_HAS_THREADS
  __atomic_store_n(&call->status, status, __ATOMIC_RELAXED);
#else
  call->status = status;
#endif
  return 0;
}
